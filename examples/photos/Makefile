# Rebuilds the shipped photo models (`make models`) and the figures of docs/photos.md
# (`make figures`). Needs roaddmg[train] and ROADDMG_DATA.

ROADDMG_DATA ?= $(error set ROADDMG_DATA to the folder of real data)
BUILD ?= build

SHELL := bash
.SHELLFLAGS := -o pipefail -ec
.DELETE_ON_ERROR:
.PHONY: models figures

PHOTOS = $(ROADDMG_DATA)/photos
TRAINING = $(addprefix $(PHOTOS)/,web taiwan-roads dashcam-japan)
HELD_OUT = $(addprefix $(PHOTOS)/,press dashcam-uk)
TRAIN = roaddmg train-patches --teacher facebook/dinov2-small --work-dir $(BUILD)/work \
	--licence "Trained partly on photos of unstated terms; see docs/photos.md"

models: $(BUILD)/photos.safetensors $(BUILD)/mlp38.safetensors
figures: $(BUILD)/held-out.txt $(BUILD)/mlp38.txt

$(BUILD):
	mkdir -p $@
$(BUILD)/mlp38.safetensors: | $(BUILD)
	$(TRAIN) $(TRAINING) --arch mlp38 --patches-per-photo 24 --epochs 20 -o $@
$(BUILD)/held-out.safetensors: | $(BUILD)
	$(TRAIN) $(TRAINING) --arch mobilenet --steps 1300 -o $@
$(BUILD)/photos.safetensors: $(BUILD)/held-out.safetensors
	$(TRAIN) $(TRAINING) $(HELD_OUT) --arch mobilenet --init $< --steps 300 -o $@

$(BUILD)/cases:
	python3 dashcam_cases.py $(PHOTOS)/press $(PHOTOS)/dashcam-uk $@

$(BUILD)/%.txt: $(BUILD)/%.safetensors $(BUILD)/cases
	for set in $(HELD_OUT) $(BUILD)/cases/{degraded,inset}; do \
		echo "== $$set"; roaddmg patches $$set --model $< | roaddmg score --gt $$set; \
	done > $@
	echo "== patches" >> $@
	roaddmg patches $(PHOTOS)/press/damage --model $< | roaddmg score --gt press-patches.csv >> $@
	echo "== video" >> $@
	roaddmg patches $(ROADDMG_DATA)/camera/highway.mp4 --model $< --fps 25 --smooth 0 \
		2>> $@ > /dev/null
