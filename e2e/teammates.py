"""Three people with one repository, each on a machine that differs in all that a coding agent reports."""

from dataclasses import dataclass
from pathlib import Path

from e2e.clients import Client
from e2e.isolation import User
from e2e.programs import installed

INSTRUCTIONS = """\
# Storefront

A web shop: a Python API in `api/`, a TypeScript front end in `web/`, and migrations in `db/`.

## Commands

- `make test` runs the unit tests. Run it before every commit.
- `make lint` checks formatting and types. Fix what it reports; do not silence it.
- `make db-reset` rebuilds the local database from the migrations and the seed data.

## Code

- Money is a whole number of cents, with its currency beside it. Never use a float for a price.
- Times are stored in UTC and converted only when they are shown.
- A handler parses the request, calls one service function and formats the result. Rules belong in services.
- Queries live in repositories. A service never builds SQL, and a repository never calls a service.
- Raise a domain error for anything that a customer can cause. Let other errors reach the error tracker.
- Prefer a plain function to a class with one method. Delete code that nothing calls.

## Database

- Migrations only go forward. Never edit one that has been merged; add another.
- A new column is nullable or has a default, so that the previous release still runs against it.
- Add an index in its own migration, concurrently.

## Tests

- Name a test for its cause and outcome. One behaviour a test.
- Use the factories for orders and customers. Do not share mutable fixtures between tests.
- The payment provider is faked at the HTTP boundary. No test may reach the network.
- A fix for a bug comes with a test that failed before it.

## Reviews

- Keep a pull request to one change, and say in its description how you checked it.
- Anything that touches checkout, refunds or stored cards needs a second reviewer.
- Never log an address, an email or a card number, even in part.
- Update the changelog when a customer could notice the change.
"""
SKILL = "---\nname: release\ndescription: Cut a release of the shop and write its notes.\n---\nTag the main branch.\n"
# A bind mount, since Node would resolve a symbolic link and report one install path for everyone.
_AT_OWN_PATH = ("unshare", "--mount", "sh", "-c", 'mount --bind "$1" "$2" && shift 2 && exec "$@"', "sh")


@dataclass(frozen=True)
class Teammate(User):
    name: str
    checkout: Path
    branch: str
    zone: str
    task: str

    @property
    def project(self) -> Path:
        return self.checkout

    @property
    def note(self) -> str:
        """What the tool call prints."""
        return f"reminder-for-{self.name}"

    def clone(self, client: Client) -> None:
        skills = self.project / (".claude" if client.program == "claude" else ".agents") / "skills/release"
        skills.mkdir(parents=True)
        (skills / "SKILL.md").write_text(SKILL)
        instructions = {"claude": "CLAUDE.md", "gemini": "GEMINI.md"}.get(client.program, "AGENTS.md")
        (self.project / instructions).write_text(INSTRUCTIONS)
        self.write(".gitconfig", f"[user]\nname = {self.name}\nemail = {self.name}@example.com\n")
        self.run("git", "init", "-q", "-b", self.branch)
        self.run("git", "add", ".")
        self.run("git", "commit", "-qm", f"Start {self.branch}")
        (self.project / "notes.txt").write_text(self.note)
        (self.project / f"{self.name}.patch").touch()

    def ask(self, client: Client, url: str, prompt: str, *, resume: bool) -> str:
        launch = client.launch(url, prompt, resume)
        for path, text in launch.files.items():
            self.write(path, text)
        install, temporary = self.home / "tools", self.home / "scratch"
        install.mkdir(exist_ok=True)
        temporary.mkdir(exist_ok=True)
        program = install / "node_modules/.bin" / client.program
        variables = {**launch.environment, "TMPDIR": str(temporary), "TZ": self.zone}
        mounted = (*_AT_OWN_PATH, installed(client.program), install)
        return self.run(*mounted, program, *launch.arguments, variables=variables).stdout


def team_in(folder: Path) -> list[Teammate]:
    """The second checkout sorts ahead of its owner's home, and the others behind, so sorted lists of paths differ."""
    people = (
        ("home/dev1", "dev1", "home/dev1/src/shop", "main", "UTC", "Why does the checkout test fail?"),
        ("users/dev2", "dev2", "My Work/störe", "fix-refunds", "<+14>-14", "Round refunds to whole cents."),
        ("runner", "ci", "work/1842/s", "pull-1842", "<-11>11", "Review this pull request."),
    )
    return [Teammate(folder / home, name, folder / checkout, *rest) for home, name, checkout, *rest in people]
