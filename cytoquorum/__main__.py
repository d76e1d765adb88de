"""The `cytoquorum` command."""

import importlib
import pkgutil
from typing import Any

import click

from cytoquorum import commands
from cytoquorum.analysis.errors import InputError


class Commands(click.Group):
    """Offers each module of `cytoquorum.commands` as a command, and loads only the one that runs."""

    modules = {
        module.name.rstrip("_").replace("_", "-"): module.name
        for module in pkgutil.iter_modules(commands.__path__)
        if not module.name.startswith("_")
    }

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self.modules)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        name = {"analyse": "analyze"}.get(name, name)
        if name not in self.modules:
            return None
        return importlib.import_module(f"{commands.__name__}.{self.modules[name]}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="cytoquorum")
def main() -> None:
    """Blinded labelling of microscopy images by many observers, with agreement, consensus and classifiers.

    \b
    Example:
      cytoquorum demo
    """


if __name__ == "__main__":
    main(prog_name="cytoquorum")
