from uuid import RFC_4122, UUID

from agui_codec._base.objects import new_id


def test_new_ids_are_random_uuids():
    ids = {new_id() for _ in range(1000)}
    assert len(ids) == 1000
    for each in ids:
        assert (str(UUID(each)), UUID(each).version, UUID(each).variant) == (each, 4, RFC_4122)
    assert {each[19] for each in ids} == set("89ab")
