from toolwear.models.prediction_inputs import recordings_in


def test_a_folders_recordings_are_read_in_the_order_in_which_they_were_counted(tmp_path):
    for name in ("cut10.wav", "cut9.wav"):
        (tmp_path / name).touch()
    assert [file.name for file in recordings_in(tmp_path)] == ["cut9.wav", "cut10.wav"]
