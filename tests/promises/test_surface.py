"""A program written against a release keeps working."""

from tests.promises.surface import promised, surface


def test_no_public_name_flag_study_key_or_column_is_gone_or_changed():
    assert sorted(promised() - surface()) == []
