"""Patterns as images: one file, a folder of them, or MNIST's IDX."""

import gzip
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from neurosim.arrays import Array
from neurosim.errors import InputError, at
from neurosim.files.inputs import note_input, refuse_input
from neurosim.files.reading import PathLike, parsing
from neurosim.files.whole import replacing

IMAGE_SUFFIXES = (".pbm", ".pgm", ".ppm", ".pnm", ".png", ".bmp", ".gif", ".jpg", ".jpeg", ".tif", ".tiff")
WHITE = 255
_FORMATS = ("PPM", "PNG", "BMP", "GIF", "JPEG", "TIFF")  # none of these decoders calls another program
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_images(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES


def parse_size(text: str) -> list[int]:
    if not (sides := re.fullmatch(r"([1-9]\d{0,3})\s*[xX×]\s*([1-9]\d{0,3})", text.strip())):
        raise InputError(f"size is {text!r}; give the width and the height, as in 32x32")
    return [int(side) for side in sides.groups()]


def image_files(path: Path) -> list[Path]:
    """The file itself, or the images in a folder and its subfolders, in order of name. Hidden ones are left out."""
    if not path.is_dir():
        return [path]
    files: list[Path] = []
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = [name for name in subfolders if name[0] != "."]
        files += [Path(folder, name) for name in names if name.lower().endswith(IMAGE_SUFFIXES) and name[0] != "."]
    if not files:
        raise InputError(f"is a folder with no images; put some there ({', '.join(IMAGE_SUFFIXES)})")
    return sorted(files, key=lambda file: file.parts)


def read_images(files: list[Path], size: Sequence[int] | None = None) -> Array:
    """Images of one size, as grey levels from 0 (black) to 255. They are scaled to a width and height if given."""
    images: list[Array] = []
    for file in files:
        note_input(file)
        with at(file.name if len(files) > 1 else "the image"), parsing("an image"):
            images.append(_grey(file, size))
            if images[-1].shape != images[0].shape:
                sizes = (" × ".join(map(str, image.shape[::-1])) for image in (images[-1], images[0]))
                raise InputError(" pixels, but the first is ".join(sizes) + "; make them all one size, or pass --size")
    return np.array(images)


def write_images(images: Array, path: PathLike) -> list[Path]:
    """Grey levels, to `path` if there is one image, and else to numbered files beside it."""
    path = Path(path)
    numbered = (path.with_stem(f"{path.stem}-{k:0{len(str(len(images)))}}") for k in range(1, len(images) + 1))
    paths = [path] if len(images) == 1 else list(numbered)
    for target in paths:
        refuse_input(target)
    for levels, target in zip(images, paths, strict=True):
        image = Image.fromarray(np.clip(np.rint(levels), 0, WHITE).astype(np.uint8))
        with replacing(target) as draft:
            (image.convert("1", dither=Image.Dither.NONE) if path.suffix.lower() == ".pbm" else image).save(draft)
    return paths


def is_idx(path: Path) -> bool:
    return "idx" in path.name.lower() and (path.name.lower().removesuffix(".gz").endswith(("byte", ".idx")))


def read_idx(path: Path) -> Array:
    with parsing("an IDX file"):
        data = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
        shape = np.frombuffer(data, ">u4", data[3], 4).tolist()
        values = np.frombuffer(data, _IDX_TYPES[int.from_bytes(data[:3])], math.prod(shape), 4 + 4 * len(shape))
        return values.reshape(shape)


def _grey(file: Path, size: Sequence[int] | None) -> Array:
    with Image.open(file, formats=_FORMATS) as opened:
        ImageOps.exif_transpose(opened, in_place=True)
    image: Image.Image = opened
    if image.mode.startswith("I"):  # 16 bits
        image = Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
    if image.has_transparency_data:  # white paper shows through
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    grey = image if image.mode == "L" else image.convert("L")
    if size is None:
        return np.asarray(grey)
    levels = np.asarray(grey.resize((size[0], size[1]), Image.Resampling.BOX))
    return (levels > WHITE // 2) * np.uint8(WHITE) if is_black_and_white(np.asarray(grey)) else levels


def is_black_and_white(levels: Array) -> bool:
    return bool(((levels == 0) | (levels == WHITE)).all())
