# Throwaway servers for machines that have no server programs: `make postgres`, `make mongodb`.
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
  mongodb:
    image: mongo:8.0
    profiles: [mongodb]
    environment:
      MONGO_INITDB_ROOT_USERNAME: ckptbench
      MONGO_INITDB_ROOT_PASSWORD: ckptbench
    ports:
      - "127.0.0.1:27029:27017"
    healthcheck:
      # By the container's name, because the image's set-up server answers only on loopback.
      test: ["CMD", "mongosh", "--quiet", "--host=mongodb", "--eval=db.runCommand('ping')"]
      interval: 2s
      timeout: 10s
      retries: 60
