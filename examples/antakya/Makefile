# Maps a real scene: central Antakya on 12 February 2023. Needs roaddmg on the PATH, and curl.
#
# The shipped model was trained on this scene, so the score is no measure of it elsewhere.
# Imagery © Planet Labs, terms unstated. Roads and grades © European Union, Copernicus EMS.

SOURCE ?= https://raw.githubusercontent.com
OUT ?= build

IMAGE = chooch-ai/EarthquakeChangeDetection/c035bd40a311d3ed0c50eda182fb25cd585a919c/data_matched/Hatay/Mimar_Sinan/mimar_sinan_antakya_hatay_turkey_20230212_ssc16_rgb_flat_50cm_2880px_logo_wm_post.jpg
GRADES = gozdeydd/tfm/2048299615923f5718487aad4f96ca40d2dc5fea/TFM/data/vectors/ANTAKYA/M1_V2/EMSR648_AOI11_GRA_MONIT01_r1_RTP01_v2_vector/EMSR648_AOI11_GRA_MONIT01_transportationL_r1_v2

SHELL := bash
.SHELLFLAGS := -o pipefail -ec
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all

download = curl --fail --silent --show-error --location --create-dirs -o $@ $(SOURCE)/$1

all: $(OUT)/score.txt $(OUT)/map.html
	@cat $<
	@echo "The shipped model was trained on this scene. Open $(OUT)/map.html in a browser."

$(OUT)/after.jpg:
	$(call download,$(IMAGE))

$(OUT)/cems.%:
	$(call download,$(GRADES).$*)

# The picture comes without a georeference: 0.5 m pixels in UTM zone 37N.
$(OUT)/after.jgw: $(OUT)/after.jpg
	printf '%s\n' 0.5 0 0 -0.5 243531.25 4011124.25 > $@

# The grading also serves as the road map; --roads strips its grades.
$(OUT)/found.geojson: $(addprefix $(OUT)/,after.jpg after.jgw cems.shp cems.shx cems.dbf cems.prj)
	roaddmg predict $< --crs EPSG:32637 --roads $(OUT)/cems.shp --margin 100 | roaddmg clean -o $@

$(OUT)/score.txt: $(OUT)/found.geojson
	roaddmg score $< --gt $(OUT)/cems.shp > $@

$(OUT)/map.html: $(OUT)/found.geojson
	roaddmg review $< --image $(OUT)/after.jpg --crs EPSG:32637 --title 'Antakya, 12 February 2023' \
		--credit 'Imagery © Planet Labs. Roads © European Union, Copernicus EMS.' -o $@
