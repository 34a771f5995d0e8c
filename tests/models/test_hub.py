from upturn.models.hub import ModelKey


def test_only_new_weights_change_a_hub_models_key(tmp_path):
    def commit(letter, **files):
        (snapshot := tmp_path / "snapshots" / (letter * 40)).mkdir(parents=True)
        for name, content in files.items():
            (tmp_path / content).write_text(content)
            (snapshot / name.replace("__", ".")).symlink_to(tmp_path / content)
        return snapshot

    first = commit("a", model__safetensors="one", eval_results__json="poor")
    notes_edited = commit("b", model__safetensors="one", eval_results__json="good", README__md="hello")
    retrained = commit("c", model__safetensors="two")
    keys = [ModelKey.of([folder]) for folder in (first, notes_edited, retrained)]
    assert keys[0] == keys[1] != keys[2]
    assert set(keys[1].former) == {ModelKey.of([folder], pinned=[folder]).current for folder in (first, notes_edited)}
