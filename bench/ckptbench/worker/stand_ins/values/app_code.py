"""What an app's own code does with a model's words, as far as that is known."""


class AppCode:
    """App code answers questions about an app's source. This one has no source to go on."""

    def names(self, word: str) -> bool:
        """Whether the word, in any letter case, is a whole string or a function's name there."""
        return False

    def splits_text(self) -> bool:
        """Whether it takes any text apart at line ends or commas."""
        return False

    def compared_with(self, field: str) -> list[str]:
        """The strings with which a field of this name is compared."""
        return []

    def tests_for_empty(self, field: str) -> bool:
        """Whether it asks if a field of this name is empty."""
        return False

    def first_index(self, field: str) -> int | None:
        """0 or 1 where a field of this name picks an item of a list, and otherwise None."""
        return None
