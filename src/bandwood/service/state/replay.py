"""Apply the log in one go, where no request is waiting."""

from bandwood.service.state.omissions import Omissions
from bandwood.service.state.replica import Replica, learn_some
from bandwood.service.stores import Store

LONGEST_BACKLOG = 1024


def replay(
    store: Store, replica: Replica, until: int | None = None, omissions: Omissions | None = None
) -> None:
    """Bring a replica to a position, or to the end of the log."""
    trainer = replica.recommender.engine.trainer
    for position, record in store.records(replica.position, until):
        if len(trainer.backlog) >= LONGEST_BACKLOG or replica.recommender.catalog.stale:
            _learn(replica)
        replica.apply(omissions.without(position, record) if omissions else record)
    _learn(replica)


def _learn(replica: Replica) -> None:
    engine = replica.recommender.engine
    while engine.trainer.backlog or engine.trainer.refit_due:
        if engine.trainer.refit_due:
            engine.install(engine.trainer.plan_refit())
        replica.set_aside += learn_some(engine.trainer)
