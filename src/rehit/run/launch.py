"""A command as it will be started, and what its user should be told afterwards."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Launch:
    command: list[str]
    environment: dict[str, str]
    start: int = 1
    """Where the client's own arguments begin, after a launcher such as npx."""
    folder: Path = field(default_factory=Path.cwd)
    notes: list[str] = field(default_factory=list)
    tips: list[str] = field(default_factory=list)
    """Shown only if a request arrived."""

    @property
    def arguments(self) -> list[str]:
        """The client's own, up to a `--`."""
        own = self.command[self.start :]
        return own[: own.index("--")] if "--" in own else own

    def places_of(self, *flags: str) -> list[tuple[int, str]]:
        """Return each value of an option, with the index in the command of the word that holds it."""
        found = []
        for index, word in enumerate(self.arguments, self.start):
            name, equals, value = word.partition("=")
            if name in flags and equals:
                found.append((index, value))
            elif word in flags and index + 1 < len(self.command):
                found.append((index + 1, self.command[index + 1]))
            elif word[:2] in flags and len(word) > 2:
                found.append((index, word[2:]))
        return found

    def option(self, *flags: str) -> str | None:
        """Return an option's last value."""
        return next((value for _, value in reversed(self.places_of(*flags))), None)

    def insert(self, *words: str, at: int | None = None) -> None:
        index = self.start if at is None else at
        self.command[index:index] = words

    def home_of(self, variable: str, default: str) -> Path:
        """Return a client's settings folder."""
        return Path(self.environment.get(variable) or Path.home() / default).expanduser()

    def leave_direct(self, what: str, why: str) -> None:
        self.notes.append(f"{what} was not sent through rehit: {why}")
