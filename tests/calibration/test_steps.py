"""Each step of the fit, pinned by something that it alone achieves."""

from dataclasses import replace

import numpy as np
import pytest

from fisheyerec import calibrate
from fisheyerec.calibration import beliefs, contest
from fisheyerec.calibration.arcs import Arcs, scene_arcs, step_heights
from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.evidence import NO_DOUBT, Evidence
from fisheyerec.calibration.family import BULGE, COUNT, LOG_FOCAL, Family, from_code, zoomed
from fisheyerec.calibration.guess import load_guesser
from fisheyerec.calibration.probes import Probes
from fisheyerec.calibration.refinement import COARSE, FINE, best_zoom, refine
from fisheyerec.calibration.right_angles import right_angles
from fisheyerec.calibration.straightness import fit_lines
from fisheyerec.geometry.annotations import Box
from fisheyerec.geometry.coding import LensCode, bulge_of, fit_shape, shape_curve, shape_of
from fisheyerec.geometry.rotations import rotation_matrix
from fisheyerec.geometry.warp import in_frame
from tests.helpers import WIDE, photograph

FAMILY = Family(800, 600, Box(0, 0, 800, 600), reach=500)
CODE = LensCode(np.log(0.42), bulge_of(0.42, 0.01), 0.01, -0.005)
TRUTH = from_code(CODE)
VAGUE = np.diag([0.15, 0.1, 0.01, 0.01]) ** 2
AXES = rotation_matrix(35, -20, 10).T


def world_lines(count, angle, directions=None, pieces=1, noise=0.0, truth=TRUTH, seed=0):
    """Arcs of lines `angle` radians long, each cut into `pieces`, along `directions` or at random."""
    rng, lens, arcs = np.random.default_rng(seed), FAMILY.lens(truth), []
    for index in range(count):
        middle = lens.unproject(rng.uniform(30, [770, 570]))[0]
        direction = rng.normal(size=3) if directions is None else directions[index % len(directions)]
        along = direction - middle * (middle @ direction)
        turn = np.linspace(-angle / 2, angle / 2, max(round(angle * 110), 6))[:, None]
        points = lens.project(middle * np.cos(turn) + along / np.linalg.norm(along) * np.sin(turn))[0]
        if in_frame(points, 800, 600).all():
            parts = np.array_split(points + rng.normal(0, noise, points.shape), pieces)
            arcs += [part[: len(part) - (pieces > 1)] for part in parts]
    return Arcs(Curves(np.concatenate(arcs), np.array([len(arc) for arc in arcs])), np.zeros(len(arcs)))


def fitted(arcs, code, stages=COARSE + FINE):
    start = contest.start_from(code, VAGUE, FAMILY, None)
    return refine([[arcs]], FAMILY, start, stages), start.prior


def bend(parameters):
    return Probes(FAMILY, TRUTH).bend_under(parameters)


def test_the_coding_inverts_and_holds_the_classic_lenses():
    theta = np.linspace(0.01, 1.4, 30)
    assert shape_of(0.4, bulge_of(0.4, 0.07)) == pytest.approx(0.07) and bulge_of(0.4, 1 / 3) == 0
    classics = {1 / 3: np.tan(theta), 1 / 12: 2 * np.tan(theta / 2), 0: theta, -1 / 6: np.sin(theta)}
    for shape, radius in classics.items():
        np.testing.assert_allclose(shape_curve(shape, theta), radius, rtol=1e-6)
        np.testing.assert_allclose(np.ravel(fit_shape(theta, 300 * radius)), (300, shape), rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(LensCode.nearest(CODE.lens(800, 600), 450), CODE, atol=1e-5)


def test_a_zoomed_lens_leaves_lines_straight():
    wider = FAMILY.zoom(TRUTH, np.array([1.15]))[0]
    angles = [FAMILY.lens(parameters).theta_at(np.array(300.0)) for parameters in (TRUTH, wider)]
    assert bend(wider) < 0.1 and angles[1] == pytest.approx(zoomed(angles[0], 1.15), abs=2e-3)


@pytest.mark.parametrize("index", range(COUNT))
def test_the_jacobians_match_finite_differences(index):
    truth = TRUTH + np.array([0, 0, 0.003, -0.001, 0, 0, 0.08])
    arcs, step = world_lines(40, 0.7, AXES, truth=truth), 1e-4 * np.eye(COUNT)[index]
    here, ahead, behind = (fit_lines(arcs.curves, FAMILY, truth + sign * step) for sign in (0, 1, -1))

    def check(jacobian, ahead, behind):
        differences = (ahead - behind) / 2e-4
        np.testing.assert_allclose(jacobian, differences, atol=0.02 * np.abs(differences).max())

    def signed(lines):
        """The normal and the direction along a line come out of an eigenvector, whose sign is arbitrary."""
        normal = np.sign((lines.normals * here.normals).sum(1))
        along = np.sign((lines.normal_noise[:, 1] * here.normal_noise[:, 1]).sum(1))
        return lines.bow.value * normal, lines.wave.value * normal * along, lines.normals * normal[:, None]

    jacobians = here.bow.jacobian, here.wave.jacobian, here.normal_jacobian
    for jacobian, *values in zip(jacobians, signed(ahead), signed(behind), strict=True):
        check(jacobian[..., index], *values)


def test_the_right_angles_jacobian_matches_finite_differences():
    evidence = Evidence([world_lines(150, 0.4, AXES)], FAMILY, TRUTH, None)
    evidence.add_directions(0.005, NO_DOUBT)
    found = evidence.directions
    square = right_angles(found, 1.2)
    for column in range(2 * len(found.vectors)):
        vectors = found.vectors.copy()
        vectors[column // 2] += 1e-6 * found.turn_axes[column // 2, column % 2]
        differences = (right_angles(replace(found, vectors=vectors), 1.2).cosines - square.cosines) / 1e-6
        np.testing.assert_allclose(square.turn_jacobian[:, column], differences, atol=0.03)


def test_the_priors_gradient_matches_finite_differences():
    prior, at = beliefs.lens_prior(CODE, VAGUE, FAMILY, None), TRUTH + np.array([9, -8, 0.2, 0.1, 1, 2, 0.1]) / 100
    differences = (prior.cost(at + 1e-7 * np.eye(COUNT)) - prior.cost(at - 1e-7 * np.eye(COUNT))) / 2e-7
    np.testing.assert_allclose(prior.linearised(at).normal_equations(0 * at).gradient, differences, rtol=1e-3)


def test_merging_makes_short_pieces_tell():
    arcs, wrong = world_lines(60, 0.8, pieces=14, noise=0.15), CODE._replace(bulge=CODE.bulge - 0.15)
    apart = [replace(stage, merge_tolerance=None) for stage in COARSE + FINE]
    assert 3 * bend(fitted(arcs, wrong)[0].parameters) < bend(fitted(arcs, wrong, apart)[0].parameters)


def test_parallels_make_scattered_short_lines_tell():
    arcs, wrong = world_lines(200, 0.08, AXES, noise=0.08), CODE._replace(bulge=CODE.bulge - 0.1)
    alone = [replace(stage, direction_slack=None) for stage in COARSE + FINE]
    assert 3 * bend(fitted(arcs, wrong)[0].parameters) < bend(fitted(arcs, wrong, alone)[0].parameters)


@pytest.mark.parametrize(("directions", "settled"), [(AXES, True), (AXES[:1], False)])
def test_right_angles_settle_the_focal_length(directions, settled):
    fit, prior = fitted(world_lines(200, 0.4, directions, noise=0.05), CODE._replace(log_focal=CODE.log_focal + 0.2))
    zoom = best_zoom(fit.evidence, FAMILY, fit.parameters, prior)
    error = abs(np.log(FAMILY.fisheye(fit.parameters, zoom.scale).fx / 800) - CODE.log_focal)
    assert (error < 0.005 and zoom.deviation < 0.01) if settled else zoom.deviation > 0.03


def test_right_angles_also_hold_the_centre():
    arcs = world_lines(90, 0.12, AXES, noise=0.1)
    without = [replace(stage, right_angles=False) for stage in COARSE + FINE]
    volumes = [np.linalg.det(fitted(arcs, CODE, stages)[0].covariance) for stages in (COARSE + FINE, without)]
    assert volumes[0] < 0.5 * volumes[1]


def test_curves_do_not_pull_the_lens():
    other = TRUTH - 0.3 * np.eye(COUNT)[BULGE]
    arcs = Arcs.joined([world_lines(60, 0.6, noise=0.05), world_lines(20, 0.6, truth=other, seed=1)])
    assert bend(fitted(arcs, CODE._replace(bulge=CODE.bulge - 0.05))[0].parameters) < 0.2


def test_the_edges_own_start_rescues_a_confident_wrong_guess():
    pictures, pinhole = [[world_lines(150, 0.9, noise=0.05)]], LensCode(np.log(1.2), 0, 0, 0)
    guessed = contest.start_from(pinhole, VAGUE / 100, FAMILY, None)
    assert bend(refine(pictures, FAMILY, guessed, COARSE + FINE).parameters) > 5
    assert bend(contest.hold_contest(pictures, FAMILY, guessed, None).winner.parameters) < 0.3


def test_the_networks_covariance_weighs_its_guess():
    arcs, wrong = world_lines(3, 0.1, noise=0.1), CODE._replace(log_focal=CODE.log_focal + 0.25)
    sure, unsure = (contest.start_from(wrong, VAGUE * scale, FAMILY, None) for scale in (1e-3, 10))
    moved = [abs(refine([[arcs]], FAMILY, one, COARSE).parameters - one.parameters) for one in (sure, unsure)]
    assert moved[0][[LOG_FOCAL, BULGE]].max() < 0.01 < 0.05 < moved[1][[LOG_FOCAL, BULGE]].max()


def test_edges_outside_the_scene_map_are_dropped():
    image = photograph(WIDE)
    guess = load_guesser().guess(image)
    left_half = replace(guess, scene=np.where(np.arange(80) < 40, 5, -5).astype(np.float32)[None].repeat(80, 0))
    rightmost = [scene_arcs(image[..., 1].copy(), None, one)[0].curves.points[:, 0].max() for one in (guess, left_half)]
    assert rightmost[1] < 320 and rightmost[0] > 600


def test_a_band_in_a_gradient_is_no_step_but_a_faint_edge_and_a_thin_line_are():
    ramp = (60 + np.arange(100) * 0.7 // 2 * 2).astype(np.uint8)[:, None].repeat(60, 1)
    edge, line = ramp.copy(), ramp.copy()
    edge[50:] += 6
    line[49:51] += 8
    across = Curves(np.stack([np.arange(10.0, 50), np.full(40, 49.5)], 1), np.array([40]))
    band_height, *heights = (step_heights(image, across)[0] for image in (ramp, edge, line))
    assert band_height < 2.5 < min(heights)


def test_the_interval_is_narrow_where_right_angles_abound():
    low, high = calibrate(photograph(WIDE)).confidence.fov_interval_deg
    assert low < WIDE.fov_deg < high < low + 20
