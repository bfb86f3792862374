# A throwaway Postgres for machines that have no server binaries: `make postgres`.
services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: ckptbench
      POSTGRES_PASSWORD: ckptbench
      POSTGRES_DB: ckptbench
    ports:
      - "127.0.0.1:54329:5432"
    healthcheck:
      # Over TCP, because the image's set-up server already answers on the unix socket.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=ckptbench"]
      interval: 1s
      timeout: 3s
      retries: 60
