import click

from cytoquorum.commands._site import open_site


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(1, 65535), default=8000, show_default=True)
def command(host: str, port: int) -> None:
    """Run the site and its workers.

    The data is in the folder that CYTOQUORUM_HOME names, or else in your user data directory.

    \b
    Example:
      cytoquorum serve --port 8080
    """
    open_site()
    from django.conf import settings

    from cytoquorum.annotate import accounts, server
    from cytoquorum.annotate.addresses import full_url

    def greet() -> None:
        click.echo(f"cytoquorum is at {full_url('/')}, with its data in {settings.HOME}. Stop it with Ctrl+C.")
        if link := accounts.set_up_link():
            click.echo(f"Create the first coordinator with this one-time link:\n  {full_url(link.get_absolute_url())}")

    server.serve(host, port, greet)
