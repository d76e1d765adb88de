"""The pixel classifier's speed and accuracy, beside scikit-learn and scikit-image.

python -m benchmarks.pixels [svm] [peer] [command] [methods] [counts] [likeness] [large]
"""

import itertools
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from scipy import ndimage
from skimage import data, feature, future
from sklearn.ensemble import RandomForestClassifier

from benchmarks import DATA
from benchmarks.simulated_strokes import simulate_ki67, simulate_strokes, timid_strokes
from cytoquorum.analysis.imaging.reading import read_image, read_labels
from cytoquorum.analysis.pixels import experiments
from cytoquorum.analysis.pixels.classifier import Classifier, segment, train
from cytoquorum.analysis.pixels.measuring import find_objects
from cytoquorum.analysis.pixels.overlap import dice
from cytoquorum.analysis.pixels.samples import Painted
from cytoquorum.analysis.pixels.settings import METHODS, Settings
from cytoquorum.analysis.pixels.tiles import boxes

FOLDERS = ("he-fields", "fluorescence-nuclei", "simulated-ki67")
BRUSHES = (simulate_strokes, timid_strokes)
SEED = 100  # of the strokes; the defaults were chosen on others


def timed(work, *arguments, runs=1):
    """The result, and the median time."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        result = work(*arguments)
        seconds.append(time.perf_counter() - start)
    return result, float(np.median(seconds))


def rough_strokes(image):
    """Strokes for an image without a mask, on three classes found in its smoothed colours."""
    classes = segment(image, None, Settings("kmeans", "R_smoother,G_smoother,B_smoother", clusters=3))
    return simulate_strokes(classes, SEED, per_class=20, margin=0)


def fields(folder):
    """Each image with its true classes, of which 1 is background, and its drawn nuclei."""
    for number, path in enumerate(sorted((DATA / folder.replace("simulated-ki67", "he-fields") / "images").iterdir())):
        image, nuclei = read_image(path).pixels, read_labels(path.parents[1] / "masks" / path.name)
        if folder == "simulated-ki67":
            yield *simulate_ki67(image, nuclei, SEED + number), nuclei
        else:
            is_grey = (image == image[..., :1]).all()  # three equal channels would only slow the peer
            yield image[..., :1].copy() if is_grey else image, (1 + (nuclei > 0)).astype(np.uint8), nuclei


def mean_dice(mask, truth):
    return np.mean([dice(mask, truth, value) for value in np.unique(truth)[1:]])


def svm():
    """One megapixel with the same trained SVM."""
    images = {
        "Ki-67 field": read_image(DATA / "ki67-fields/images/OS-2-ndpi_x1100_y1100.png").pixels,
        "H&E field": read_image(DATA / "he-fields/unmasked/OS-1_x0_y0.png").pixels,
    }
    noise = np.random.default_rng(0).normal(0, 12, (1024, 1024, 3))
    images["H&E field with added noise"] = (images["H&E field"] + noise).clip(0, 255).astype(np.uint8)
    for name, image in images.items():
        painted = Painted(image, rough_strokes(image))
        print(f"{name}, {len(np.unique(image.reshape(-1, 3) @ [1, 256, 65536])):,} colours")
        kinds = {
            "colour": Settings("svm"),
            "thirteen": Settings("svm", "thirteen"),
            "neighbours": Settings("svm", neighbours=True),
        }
        for kind, settings in list(kinds.items())[: 3 if name == "Ki-67 field" else 1]:
            classifier = train([painted], settings)
            mask, ours = timed(classifier.classify, image, runs=3)
            values = classifier.training.recipe.compute(image, (slice(0, 1024), slice(0, 1024)))
            labels, peer = timed(classifier.method.svc.predict, values.reshape(len(values), -1).T.astype(float, "C"))
            different = np.count_nonzero(classifier.classes[labels] != mask.ravel())
            print(
                f"  {kind}: {len(classifier.method.svc.support_)} support vectors, ours {ours:.3f} s, "
                f"SVC.predict {peer:.1f} s, ratio {peer / ours:.0f}, {different} labels differ"
            )


def trainable_segmentation(image, strokes, **forest):
    """scikit-image's features and forest, with the settings of its own example."""
    features = feature.multiscale_basic_features(image, edges=False, sigma_min=1, sigma_max=16, channel_axis=-1)
    model = future.fit_segmenter(strokes, features, RandomForestClassifier(50, n_jobs=-1, random_state=0, **forest))
    return future.predict_segmenter(features, model)


def peer():
    """Training and classifying, on the same simulated strokes."""
    tools = {
        "ours": segment,
        "scikit-image": lambda *inputs: trainable_segmentation(*inputs, max_depth=10, max_samples=0.05),
        "scikit-image with full trees": trainable_segmentation,
    }
    for folder, brush in itertools.product(FOLDERS, BRUSHES):
        cases = [(image, brush(truth, SEED), truth) for image, truth, _ in fields(folder)]
        print(folder, brush.__name__)
        totals = {}
        for name, tool in tools.items():
            tool(*cases[0][:2])
            runs = [timed(tool, image, strokes) for image, strokes, _ in cases]
            score = np.mean([mean_dice(mask, truth) for (mask, _), (*_, truth) in zip(runs, cases, strict=True)])
            totals[name] = np.mean([seconds for _, seconds in runs])
            print(f"  {name}: Dice {score:.3f}, {totals[name]:.3f} s, {totals[name] / totals['ours']:.1f} times ours")


PEER_SCRIPT = """
import sys
from skimage import feature, future, io
from sklearn.ensemble import RandomForestClassifier
features = feature.multiscale_basic_features(io.imread(sys.argv[1]), edges=False, sigma_min=1, channel_axis=-1)
forest = RandomForestClassifier(50, n_jobs=-1, max_depth=10, max_samples=0.05)
mask = future.predict_segmenter(features, future.fit_segmenter(io.imread(sys.argv[2]), features, forest))
io.imsave(sys.argv[3], mask, check_contrast=False)
"""


def command():
    """A Ki-67 field with three classes: the Python call, and a whole process from files to a file."""
    path = DATA / "ki67-fields/images/OS-2-ndpi_x1100_y0.png"
    image = read_image(path).pixels
    strokes = rough_strokes(image)
    _, ours = timed(segment, image, strokes, runs=3)
    _, theirs = timed(lambda: trainable_segmentation(image, strokes, max_depth=10, max_samples=0.05), runs=2)
    print(f"Python call: ours {ours:.2f} s, scikit-image {theirs:.2f} s, ratio {theirs / ours:.1f}")
    with tempfile.TemporaryDirectory() as folder:
        painted, out = Path(folder) / "strokes.png", Path(folder) / "mask.png"
        Image.fromarray(strokes).save(painted)
        segmenting = [sys.executable, "-m", "cytoquorum", "segment", path, "--strokes", painted, "--out", out]
        _, ours = timed(subprocess.check_output, segmenting, runs=3)
        _, theirs = timed(subprocess.check_output, [sys.executable, "-c", PEER_SCRIPT, path, painted, out], runs=2)
    print(f"Whole process: ours {ours:.2f} s, scikit-image {theirs:.2f} s, ratio {theirs / ours:.1f}")


def methods():
    """The thesis's comparison of methods, and each method's Dice against the whole mask."""
    for folder in ("he-fields", "fluorescence-nuclei"):
        cases = [(Painted(image, simulate_strokes(truth, SEED, 24)), truth) for image, truth, _ in fields(folder)]
        results = [experiments.methods([painted], Settings()) for painted, _ in cases]
        accuracy = {method: np.mean([result.scores[method].accuracy for result in results]) for method in METHODS}
        other = max(accuracy["bayes"], accuracy["kmeans"])
        print(f"{folder}: error reduction {(accuracy['svm'] - other) / (1 - other):.0%}")
        for method in METHODS:
            score = np.mean([mean_dice(segment(p.image, p.strokes, Settings(method)), truth) for p, truth in cases])
            print(f"  {method}: accuracy on held-out strokes {accuracy[method]:.1%}, Dice {score:.3f}")


def counts():
    """Objects counted in our masks against the drawn nuclei, and the Ki-67 index by count against the true one."""
    for folder in FOLDERS:
        shares, errors = [], []
        for image, truth, nuclei in fields(folder):
            classes = np.unique(truth)[1:].tolist()
            objects = find_objects(segment(image, simulate_strokes(truth, SEED)), classes)
            found = np.array([len(objects[value]) for value in classes])
            drawn = np.array([len(np.unique(nuclei[truth == value])) for value in classes])
            shares.append(found.sum() / drawn.sum())
            errors.append(100 * abs(found[-1] / found.sum() - drawn[-1] / drawn.sum()))
        index = f", index off by {np.mean(errors):.1f} points, at most {max(errors):.1f}" * (len(classes) > 1)
        print(f"{folder}: counted {min(shares):.0%} to {max(shares):.0%}, mean {np.mean(shares):.0%}{index}")


def likeness():
    """Paint one field, and check the others and its degraded copies. Earlier files know only the strokes' colours."""
    ki67 = [read_image(path).pixels for path in sorted((DATA / "ki67-fields/images").iterdir())]
    whole = read_image(DATA / "ki67-fields/originals/OS-2-vsi.ome.tif").pixels
    ki67 += [whole[1024:], whole[:1024, 1024:], read_image(DATA / "he-fields/unmasked/OS-1_x0_y0.png").pixels]

    def guessed(image):
        """Ki-67 classes from thresholds on the smoothed colours, to simulate strokes in."""
        red, _, blue = ndimage.gaussian_filter(image.astype(float), (3, 3, 0)).transpose(2, 0, 1)
        negative = blue - red > np.percentile(blue - red, 85)
        return np.where(blue < 120, 3, 1 + negative).astype(np.uint8)

    tissue, fluorescence = list(fields("he-fields")), list(fields("fluorescence-nuclei"))
    sets = {  # each image with its classes, and its scanner or staining style
        "Ki-67": [(image, guessed(image), kind) for image, kind in zip(ki67, "nnnnvvvh", strict=True)],
        "tissue": [(image, truth, kind) for (image, truth, _), kind in zip(tissue, "abab", strict=True)],
        "fluorescence": [(image, truth, None) for image, truth, _ in fluorescence],
    }
    for name, cases in sets.items():
        found = defaultdict(list)
        for (painted, classes, own), brush in itertools.product(cases[:5] if name == "Ki-67" else cases, BRUSHES):
            classifier = train([Painted(painted, brush(classes, SEED))])
            earlier = Classifier(classifier.training, classifier.settings)
            for image, truth, kind in cases:
                mask = classifier.classify(image)
                alike = kind == own if kind else mean_dice(mask, truth) >= 0.8
                pair = "itself" if image is painted else "alike" if alike else "unlike"
                found[pair].append(classifier.is_unlike(image, mask))
                found[f"{pair}, by strokes"].append(earlier.is_unlike(image, mask))
                for box in boxes(mask.shape, 512) if name == "Ki-67" else []:
                    found[f"{pair}, quarters"].append(classifier.is_unlike(image[box], mask[box]))
            before = classifier.classify(painted[:512, :512])
            for copy in degraded(painted[:512, :512]):
                mask = classifier.classify(copy)
                score = min(dice(mask, before, value) for value in np.unique(before))
                change = "kept" if score >= 0.9 else "changed" if score >= 0.8 else "spoilt"
                found[f"degraded, mask {change}"].append(classifier.is_unlike(copy, mask))
        for pair, held in sorted(found.items()):
            print(f"{name}, {pair}: {sum(held)} of {len(held)} held back")


def degraded(image):
    """Copies with another exposure, black level, gamma or, in colour, white balance."""
    values = image.astype(float)
    copies = [values * gain for gain in (0.4, 0.6, 0.85, 1.15, 1.6)] + [values + offset for offset in (-8, 6, 20)]
    copies += [255 * (values / 255) ** gamma for gamma in (0.8, 1.25)]
    copies += [values * balance for balance in ((1.05, 1, 0.95), (0.9, 1, 1.05)) if image.shape[2] == 3]
    return [copy.clip(0, 255).round().astype(np.uint8) for copy in copies]


def large():
    """The command on 100 megapixels: its time, its peak memory, and whether tiles show."""
    field = data.immunohistochemistry()[:500, :500]
    strokes = np.zeros((10_000, 10_000), np.uint8)
    strokes[:500, :500] = strokes[-500:, -500:] = rough_strokes(field)
    with tempfile.TemporaryDirectory() as folder:
        image, painted, out = (str(Path(folder) / name) for name in ("image.tif", "strokes.png", "mask.png"))
        tifffile.imwrite(image, np.tile(field, (20, 20, 1)))
        Image.fromarray(strokes).save(painted, compress_level=1)
        arguments = ["segment", image, "--strokes", painted, "--out", out]
        script = f"from cytoquorum.__main__ import main; main({arguments}, standalone_mode=False)"
        script += "; print(open('/proc/self/status').read())"
        status, seconds = timed(subprocess.check_output, [sys.executable, "-c", script])
        mask = read_labels(out)
    # The picture repeats every 500 pixels and tiles do not, so any seam would break the mask's repetition.
    seams = np.count_nonzero(mask[500:-500, 500:-500] != np.tile(mask[500:1000, 500:1000], (18, 18)))
    peak = int(status.decode().split("VmHWM:")[1].split()[0]) / 1e6
    print(f"100 megapixels: {seconds:.1f} s, peak memory {peak:.2f} GB, {seams} pixels differ between repeats")


if __name__ == "__main__":
    for part in (svm, peer, command, methods, counts, likeness, large):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
