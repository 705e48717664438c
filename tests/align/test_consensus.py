from daaf.align import consensus_rig
from daaf.align.consensus import average_majority_rigs
from daaf.io import pair_folders, write_image


def test_consensus_ignores_pairs_that_fail_to_register(make_pair, tmp_path):
    infrared_images = {seed: make_pair(seed).infrared for seed in range(2)}
    infrared_images |= {
        2: infrared_images[0] * 0,
        3: infrared_images[0][:90],
        4: infrared_images[0],
    }
    for seed, infrared in infrared_images.items():
        write_image(tmp_path / f"ir/{seed}.png", infrared)
        write_image(tmp_path / f"vi/{seed}.png", make_pair(seed % 2).visible)
    (tmp_path / "ir/4.png").write_bytes(b"\x89PNG")
    pairs, sizes = pair_folders(tmp_path / "ir", tmp_path / "vi").pairs, ((240, 180), (480, 360))
    assert make_pair().compute_corner_error(consensus_rig(pairs, sizes)) < 0.6
    assert consensus_rig(pairs[1:], sizes) is None


def test_consensus_requires_a_strict_majority(make_pair):
    rig = make_pair().rig
    inliers, outlier = [rig.nudged(x=-1), rig.nudged(x=1)], rig.nudged(scale=1.3)
    assert make_pair().compute_corner_error(average_majority_rigs([outlier, *inliers])) < 0.01
    assert average_majority_rigs([outlier, outlier, *inliers]) is None
    assert average_majority_rigs([]) is None
