"""`bandwood users`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bandwood.cli.terminal import note, printable
from bandwood.errors import BandwoodError


def command(
    model: Annotated[Path, Argument(help="A saved model, which is changed in place.")],
    *,
    forget: Annotated[
        list[str] | None, Option(metavar="USER", help="Erase this user. May be repeated.")
    ] = None,
    merge: Annotated[
        tuple[str, str] | None, Option(metavar="OLD NEW", help="Count what OLD did as NEW's, now and later.")
    ] = None,
) -> None:
    """Erase users from a saved model, or merge two."""
    from bandwood.recommender import Recommender

    if not forget and not merge:
        raise BandwoodError("Say what to do, with --forget USER or --merge OLD NEW.")
    recommender, done = Recommender.load(model, clock=None), []
    if merge:
        recommender.merge_users(*merge)
        done.append("merged {!r} into {!r}".format(*merge))
    for user in forget or []:
        if not len(recommender.behaviour.seen(user)):
            note(f"The model has no history for the user {user!r}. Check the id.")
        recommender.forget_user(user)
        done.append(f"erased {user!r}")
    recommender.save(model)
    print(printable(f"Saved {model}: {', '.join(done)}."))
