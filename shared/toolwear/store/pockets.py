"""What a machine's segments show about how its controller names pockets."""

from sqlalchemy import Connection, exists, or_, select

from toolwear.store.life_tables import segments


def has_cut_beside_suffixes(connection: Connection, machine: str, pocket: str) -> bool:
    """Whether the pocket has cut since its machine's gateway began to report tools with their suffixes."""
    here = segments.c.machine == machine
    query = select(segments.c.capture_id, segments.c.time).where(here, segments.c.pocket == pocket)
    last = connection.execute(query.order_by(segments.c.time.desc()).limit(1)).first()
    if last is None:
        return False
    by_then = or_(segments.c.time <= last.time, segments.c.capture_id == last.capture_id)
    return bool(connection.scalar(select(exists().where(here, by_then, segments.c.pocket.like("% %")))))
