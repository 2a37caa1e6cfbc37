import json
import subprocess
import sys

import numpy as np
import pytest
import rasterio
import shapely
from commands import fails, run
from painted import (
    CLOUD,
    DEBRIS,
    FAINT,
    ROAD,
    SOUTH,
    WEST,
    Town,
    alike,
    area_of,
    colour_model,
    local_shapes,
    streets,
)
from shapely import box
from shapely.affinity import translate

PILE = box(60, 30, 84, 50)
WHOLE = box(0, 0, 200, 160)


@pytest.fixture
def town(tmp_path):
    return Town(tmp_path)


def coverage_of(result):
    (coverage,) = result.features("coverage")
    return coverage["properties"]


def test_roads_come_first_then_findings_and_last_the_coverage(town):
    result = town.predict(town.image((PILE, DEBRIS)))
    kinds = [feature["properties"]["kind"] for feature in result.features()]
    assert kinds[:4] == ["road"] * 4
    assert set(kinds[4:-1]) == {"damage", "trace"}
    (patch,) = result.features("damage")
    assert alike(area_of(result, "damage"), PILE, 0.05)
    assert patch["properties"]["area_m2"] == PILE.area
    assert patch["properties"]["confidence"] > 0.95
    assert alike(area_of(result, "coverage"), WHOLE, 0.05)
    assert coverage_of(result) == {
        "kind": kinds[-1],
        "images": ["after.tif"],
        "model": "colours.safetensors",
        "run": coverage_of(result)["run"],
        "shard": "0/1",
        "shift_m": [0, 0],
        "thresholds": {"debris": 0.5, "hidden": 0.5},
        "grid": {"crs": "EPSG:32637", "cell_m": 1},
    }


def test_weak_evidence_is_a_trace_and_not_damage(town):
    result = town.predict(town.image((PILE, FAINT)))
    assert not result.features("damage")
    assert {0.0625, 0.125} <= {f["properties"]["confidence"] for f in result.features("trace")}
    assert alike(area_of(result, "trace"), PILE, 4)


def test_the_models_threshold_decides(town):
    colour_model(town.model, threshold=0.1)
    assert alike(area_of(town.predict(town.image((PILE, FAINT))), "damage"), PILE)


def test_a_patch_is_whole_across_blocks(tmp_path):
    town, pile = Town(tmp_path, streets(640, 640)), box(490, 100, 540, 150)
    result = town.predict(town.image((pile, DEBRIS), size=(640, 640)))
    (patch,) = local_shapes(result.features("damage"))
    assert alike(patch, pile, 0.05)
    assert area_of(result, "coverage").geom_type == "Polygon"


def test_ground_far_from_roads_is_skipped_and_left_out_of_the_coverage(tmp_path):
    road = shapely.LineString([(0, 0), (900, 900)])
    town, near, far = Town(tmp_path, [road]), box(370, 290, 380, 300), box(800, 40, 840, 80)
    result = town.predict(town.image((near, DEBRIS), (far, DEBRIS), size=(900, 900)))
    seen = area_of(result, "coverage")
    assert alike(area_of(result, "damage"), near)
    assert seen.covers(road.buffer(60) & box(0.1, 0.1, 899.9, 899.9))
    assert not seen.intersects(far)
    assert seen.area < 0.6 * 900**2


def test_hidden_ground_is_cut_from_the_coverage_but_specks_are_not(town):
    cloud, speck, glimpse = box(100, 80, 180, 144), box(20, 20, 24, 24), box(140, 116, 144, 120)
    result = town.predict(town.image((cloud, CLOUD), (speck, CLOUD), (glimpse, DEBRIS)))
    assert alike(area_of(result, "coverage"), WHOLE - cloud, 0.05)
    assert not result.features("damage")
    assert not result.features("trace")


def test_an_image_that_shows_nothing_has_a_null_coverage(town):
    result = town.predict(town.image((WHOLE, (0, 0, 0))))
    assert result.features()[-1]["geometry"] is None
    assert "no ground near a road was seen" in result.err


def test_a_later_image_shows_what_cloud_hides_in_the_first(town):
    first = town.image((box(40, 16, 120, 80), CLOUD))
    second = town.image((PILE, DEBRIS), (box(150, 100, 170, 120), DEBRIS), name="later.tif")
    result = town.predict(first, second, "--fill")
    assert alike(area_of(result, "coverage"), WHOLE, 0.05)
    assert alike(area_of(result, "damage"), PILE)


def test_a_network_that_takes_the_prior_is_shown_the_lines(town):
    colour_model(town.model, prior=True)
    found = area_of(town.predict(town.image()), "damage")
    assert alike(found, shapely.union_all(streets()), 3)


def test_the_raster_is_a_cog_of_probabilities_with_nodata_where_unseen(town, tmp_path):
    image = town.image((PILE, DEBRIS), (box(120, 80, 180, 140), CLOUD))
    result = town.predict(image, "--raster", tmp_path / "debris.tif")
    with rasterio.open(tmp_path / "debris.tif") as raster:
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        places = [(WEST + x, SOUTH + y) for x, y in [(70, 40), (20, 20), (150, 110)]]
        pile, ground, cloud = np.ravel(list(raster.sample(places)))
        plane = raster.read(1, masked=True)
    assert 0.95 < pile <= 1 and 0 <= ground < 0.05 and np.isnan(cloud)
    assert (plane >= 0.5).sum() == PILE.area
    assert plane.count() == pytest.approx(area_of(result, "coverage").area, abs=5)


def test_the_run_names_inputs_and_settings_but_not_paths(town):
    image = town.image((PILE, DEBRIS))
    original = coverage_of(town.predict(image))["run"]
    assert coverage_of(town.predict(image.rename(image.with_name("b.tif"))))["run"] == original
    assert coverage_of(town.predict(image.with_name("b.tif"), "--shift", "1,0"))["run"] != original
    assert coverage_of(town.predict(town.image((PILE, FAINT))))["run"] != original


def test_the_cpu_path_never_imports_torch(town):
    args = json.dumps(list(map(str, town.command(town.image(), "-o", town.folder / "out.geojson"))))
    script = (
        "import sys; from roaddmg.cli.main import cli; from roaddmg.models import runtime;"
        "runtime._may_have_gpu = lambda: False;"
        f"cli({args}, standalone_mode=False); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
    assert (town.folder / "out.geojson").exists()


def test_the_pipeline_grades_what_predict_found(town):
    found = town.predict(town.image((PILE, DEBRIS), (box(140, 96, 200, 160), CLOUD)))
    graded = run("vectorize", stdin=run("clean", stdin=found.out).out).features()

    def grades_at(x, y):
        near = shapely.dwithin(local_shapes(graded), shapely.Point(x, y), 1)
        return {road["properties"]["damage_gra"] for road in np.array(graded)[near]}

    assert grades_at(70, 40) <= {"Damaged", "Destroyed"} and grades_at(70, 40)
    assert grades_at(20, 120) == {"No visible damage"}
    assert grades_at(180, 120) == {"Not Analysed"}


class TestShift:
    SIZE = (420, 420)

    def scene(self, folder, lines, east, north):
        town = Town(folder, lines)
        roads = translate(shapely.union_all(lines).buffer(4), east, north)
        pile = translate(PILE, east, north)
        return town, town.image((roads, ROAD), (pile, DEBRIS), size=self.SIZE)

    @pytest.mark.parametrize("offset", [(3, -2.5), (-12, 5), (0, 19.5)])
    def test_is_found_and_the_damage_moved_onto_the_users_lines(self, tmp_path, offset):
        town, image = self.scene(tmp_path, streets(*self.SIZE), *offset)
        result = town.predict(image)
        assert coverage_of(result)["shift_m"] == pytest.approx(offset, abs=0.6)
        assert alike(area_of(result, "damage"), PILE)
        assert alike(area_of(result, "road"), shapely.union_all(streets(*self.SIZE)), 0.01)
        assert alike(translate(area_of(result, "coverage"), *offset), box(0, 0, *self.SIZE))

    @pytest.mark.parametrize("offset", [(1, -1), (34, 34)])
    def test_is_zero_within_noise_or_out_of_reach(self, tmp_path, offset):
        town, image = self.scene(tmp_path, streets(*self.SIZE), *offset)
        assert coverage_of(town.predict(image))["shift_m"] == [0, 0]

    def test_is_only_across_a_lone_straight_road(self, tmp_path):
        town, image = self.scene(tmp_path, [shapely.LineString([(0, 230), (420, 230)])], 9, -7)
        assert coverage_of(town.predict(image))["shift_m"] == pytest.approx([0, -7], abs=0.6)

    def test_is_each_images_own_on_the_graded_roads(self, tmp_path):
        width = self.SIZE[0]
        lines = streets(*self.SIZE)
        town = Town(tmp_path, [*lines, *(translate(line, width + 100) for line in lines)])
        tarmac = shapely.union_all(lines).buffer(4)
        west = town.image((tarmac, ROAD), size=self.SIZE)
        place = {"name": "east.tif", "size": self.SIZE, "corner": (width + 100, 0)}
        east = town.image((translate(tarmac, width + 109), ROAD), **place)
        graded = run("vectorize", stdin=town.predict(west, east).out).features()
        for road, shape in zip(graded, local_shapes(graded), strict=True):
            shift = (9, 0) if shape.centroid.x > width + 50 else (0, 0)
            if road["properties"]["seen_m"] > 20:
                assert road["properties"].get("shift_m", (0, 0)) == pytest.approx(shift, abs=0.6)

    def test_can_be_given(self, tmp_path):
        town, image = self.scene(tmp_path, streets(*self.SIZE), 8, 8)
        result = town.predict(image, "--shift", "-2,0")
        assert coverage_of(result)["shift_m"] == [-2, 0]
        assert alike(area_of(result, "damage"), translate(PILE, 10, 8))

    @pytest.mark.parametrize("text", ["3", "a,b", "nan,0", "1e9,0"])
    def test_must_be_two_lengths(self, town, text):
        assert "two lengths" in run(*town.command("a.tif", "--shift", text), code=2).err


class TestBefore:
    OLD = box(110, 110, 134, 130)

    def after(self, town):
        return town.image((PILE, DEBRIS), (self.OLD, DEBRIS))

    def test_removes_old_debris_though_it_is_misregistered(self, town):
        before = town.image((translate(self.OLD, 2, -2), DEBRIS), name="before.tif")
        result = town.predict(self.after(town), "--before", before)
        assert alike(area_of(result, "damage"), PILE, 0.05)
        assert not area_of(result, "trace").intersects(self.OLD)

    @pytest.mark.parametrize("colour", [CLOUD, (0, 0, 0)])
    def test_removes_nothing_where_it_shows_nothing(self, town, colour):
        before = town.image((box(0, 0, 200, 140), colour), name="before.tif")
        result = town.predict(self.after(town), "--before", before)
        assert alike(area_of(result, "damage"), PILE | self.OLD, 0.05)
        assert alike(area_of(result, "coverage"), WHOLE, 0.05)

    def test_must_be_another_image_of_the_same_place(self, town):
        after, elsewhere = self.after(town), town.image(name="far.tif", corner=(5000, 0))
        assert "cancel all damage" in fails(*town.command(after, "--before", after))
        assert "same place" in fails(*town.command(after, "--before", elsewhere))
