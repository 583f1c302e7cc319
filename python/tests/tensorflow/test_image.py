"""The calls of `tf.image`."""

import numpy as np
import pytest
import tensorflow as tf
from harness import check, check_fails
from samples import cases, hidden, integers, normal, uniform, with_gradients

ops = tf.raw_ops
IMAGES = uniform(2, 6, 7, 3)
BYTES = integers(2, 6, 7, 3, high=256, dtype=np.uint8)
SEED = np.int32([3, 4])


@pytest.mark.parametrize("op", ["ResizeNearestNeighbor", "ResizeBilinear", "ResizeBicubic"])
@cases(legacy={}, corners={"align_corners": True}, centres={"half_pixel_centers": True})
def test_resize(op, case):
    def resize(size):
        return with_gradients(lambda x: getattr(ops, op)(images=x, size=size, **case))

    check(lambda x: [resize(size)(x) for size in [(13, 3), (1, 14)]], IMAGES, atol=1e-5)


@pytest.mark.parametrize("align_corners", [False, True])
def test_resize_by_area(align_corners):
    images = IMAGES.copy()
    images[0, 3, 3, 0] = np.nan
    sizes = [(3, 3), (4, 11)]
    check(
        lambda x: [ops.ResizeArea(images=x, size=size, align_corners=align_corners) for size in sizes], images
    )


@pytest.mark.parametrize(
    "kernel",
    ["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"],
)
def test_scale_and_translate(kernel):
    def scale(x, shift):
        antialias = kernel != "lanczos5"
        return ops.ScaleAndTranslate(
            images=x,
            size=[5, 12],
            scale=[0.5, 1.7],
            translation=shift,
            kernel_type=kernel,
            antialias=antialias,
        )

    check(with_gradients(scale), uniform(2, 12, 7, 3), np.float32([-1.25, 2.0]), atol=1e-5)


def test_bilinear_resize_of_bytes_is_exact():
    check(lambda x: tf.cast(tf.image.resize(x, (11, 5)), tf.uint8), BYTES // 128 * 255)


@pytest.mark.parametrize("interpolation", ["NEAREST", "BILINEAR"])
@pytest.mark.parametrize("fill_mode", ["CONSTANT", "NEAREST", "WRAP", "REFLECT"])
def test_projective_transform(interpolation, fill_mode):
    def transform(x, transforms):
        return ops.ImageProjectiveTransformV3(
            images=x,
            transforms=transforms,
            output_shape=[8, 9],
            fill_value=0.25,
            interpolation=interpolation,
            fill_mode=fill_mode,
        )

    transforms = np.float32(
        [[0.9, -0.4, 1.3, 0.4, 0.9, -2.1, 0.01, 0.02], [4.1, 0, -17, 0, 5.3, -19, -0.25, 0]]
    )
    check(transform, IMAGES, transforms, atol=1e-5)


def test_one_transform_for_all_images():
    def shift(x, transforms):
        return ops.ImageProjectiveTransformV2(
            images=x, transforms=transforms, output_shape=[6, 7], interpolation="BILINEAR"
        )

    check(shift, BYTES, np.float32([[1, 0, 0.5, 0, 1, -1.25, 0, 0]]))


BOXES = np.float32([[0.1, 0.2, 0.8, 0.9], [0.9, 0.7, 0.15, 0.1], [-0.3, 0.4, 0.7, 1.3]])


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
@pytest.mark.parametrize("size", [(4, 5), (1, 3)])
def test_crop_and_resize(method, size):
    crop = with_gradients(
        lambda x, boxes, owners: tf.image.crop_and_resize(x, boxes, owners, size, method, 9)
    )
    check(crop, IMAGES, BOXES, np.int32([1, 0, 1]), atol=1e-5)


def test_box_of_no_image():
    def crop(x, owners):
        return tf.image.crop_and_resize(x, BOXES, owners, (2, 2))

    check_fails(crop, IMAGES, np.int32([1, 2, 1]), match=r"outside the range \[0, 2\)")


COLOURS = np.concatenate([IMAGES.reshape(-1, 3), np.float32([[0, 0, 0], [0.5] * 3, [1, 1, 0], [0, 1, 1]])])[
    None
]


@cases(
    to_hsv=tf.image.rgb_to_hsv,
    to_rgb=tf.image.hsv_to_rgb,
    hue=lambda x: [tf.image.adjust_hue(y, delta) for y in (x, x - 0.5) for delta in (-0.8, 0.3)],
    saturation=lambda x: [tf.image.adjust_saturation(x, factor) for factor in (0.4, 3.0)],
    contrast=lambda x: tf.image.adjust_contrast(x, 1.7),
    other_spaces=lambda x: [tf.image.yiq_to_rgb(tf.image.rgb_to_yuv(x)), tf.image.rgb_to_grayscale(x)],
    brightness_and_gamma=lambda x: tf.image.adjust_gamma(tf.image.adjust_brightness(x, 0.1), 2.2),
)
def test_colours(case):
    check(case, COLOURS, atol=2e-6)


@cases(
    antialiased=lambda x: tf.image.resize(x, (3, 4), antialias=True),
    keeping_aspect=lambda x: tf.image.resize(x, (12, 20), preserve_aspect_ratio=True),
    resize_with_pad=lambda x: tf.image.resize_with_pad(x, 9, 5),
    crop_or_pad=lambda x: tf.image.resize_with_crop_or_pad(x, 4, 10),
    boxes=lambda x: tf.image.pad_to_bounding_box(tf.image.crop_to_bounding_box(x, 1, 2, 3, 4), 2, 1, 6, 6),
    central_crop=lambda x: tf.image.central_crop(x, 0.5),
    turns=lambda x: tf.image.rot90(tf.image.transpose(tf.image.flip_up_down(tf.image.flip_left_right(x))), 3),
    standardised=tf.image.per_image_standardization,
    to_bytes=lambda x: tf.image.convert_image_dtype(x, tf.uint8, saturate=True),
    grey_to_rgb=lambda x: tf.image.grayscale_to_rgb(x[..., :1]),
    gradients=tf.image.image_gradients,
    sobel=tf.image.sobel_edges,
    total_variation=tf.image.total_variation,
    psnr=lambda x: tf.image.psnr(x, x * x, 1.0),
    ssim=with_gradients(lambda x: tf.image.ssim(x, x * x, 1.0, filter_size=3)),
    multiscale_ssim=lambda x: tf.image.ssim_multiscale(x, x * x, 1.0, (0.4, 0.6), filter_size=2),
    random_flip=lambda x: tf.image.stateless_random_flip_left_right(x, SEED),
    random_crop=lambda x: tf.image.stateless_random_crop(x, (2, 3, 4, 3), SEED),
    random_colours=lambda x: tf.image.stateless_random_hue(
        tf.image.stateless_random_contrast(x, 0.5, 1, SEED), 0.2, SEED
    ),
)
def test_composed(case):
    check(case, IMAGES, atol=1e-5)


def scattered_boxes(count):
    corners = uniform(count, 2)
    return np.concatenate([corners, corners + normal(count, 2) / 2], axis=1)


@pytest.mark.parametrize("wanted", [0, 5, 50])
def test_non_max_suppression(wanted):
    def suppress(boxes, scores):
        return ops.NonMaxSuppressionV4(
            boxes=boxes,
            scores=scores,
            max_output_size=wanted,
            iou_threshold=0.1,
            score_threshold=0.2,
            pad_to_max_output_size=True,
        )

    check(suppress, scattered_boxes(40), np.round(uniform(40), 1))


def test_suppression_of_unknown_length():
    def suppress(boxes, scores):
        given = {"boxes": boxes, "scores": scores, "max_output_size": 30, "iou_threshold": 0.1}
        return (
            tf.image.non_max_suppression(boxes, scores, 3),
            tf.raw_ops.NonMaxSuppressionV2(**given),
            tuple(tf.raw_ops.NonMaxSuppressionV4(**given, score_threshold=0.4)),
        )

    check(suppress, scattered_boxes(20), uniform(20))


@cases(
    no_pixels=(lambda x: ops.ResizeBilinear(images=x, size=[0, 2]), "cannot resize"),
    two_alignments=(
        lambda x: ops.ResizeBilinear(images=x, size=[2, 2], align_corners=True, half_pixel_centers=True),
        "rules out",
    ),
    channels=(lambda x: tf.image.rgb_to_hsv(x[..., :2]), "must have 3 channels"),
    scale=(
        lambda x: ops.ScaleAndTranslate(images=x, size=[2, 2], scale=[0, 1], translation=[0, 0]),
        "positive",
    ),
)
def test_mistakes(case):
    check_fails(lambda x: case[0](hidden(x)), IMAGES, match=case[1])
