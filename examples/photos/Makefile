# Rebuilds the shipped photo models (`make models`) and the figures of docs/photos.md
# (`make figures`). Needs roaddmg[train], ROADDMG_DATA, and Debian 12's apt for the scenery.

ROADDMG_DATA ?= $(error set ROADDMG_DATA to the folder of real data)
BUILD ?= build

SHELL := bash
.SHELLFLAGS := -o pipefail -ec
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: models figures

PHOTOS = $(abspath $(ROADDMG_DATA))/photos
SCENERY = $(abspath $(BUILD))/scenery
FIRST = web dashcam-japan landscapes
HELD_OUT = press dashcam-uk
WHOLE = $(PHOTOS)/taiwan-roads $(SCENERY)/close-ups
TRAIN = roaddmg train-patches --teacher facebook/dinov2-small --work-dir $(BUILD)/work \
	--licence "Trained partly on photos of unstated terms; see docs/photos.md"

models: $(BUILD)/photos.safetensors $(BUILD)/mlp38.safetensors
figures: $(BUILD)/held-out.txt $(BUILD)/mlp38.txt $(BUILD)/photos.txt

$(BUILD)/scenery:
	./fetch_scenery.sh $@.partial
	mv $@.partial $@

# Every fifth intact picture of a source is set aside, to choose the threshold on.
$(BUILD)/split: | $(BUILD)/scenery
	for source in $(PHOTOS)/{web,dashcam-japan,press,dashcam-uk} $(SCENERY)/landscapes; do \
		name=$${source##*/}; mkdir -p $@/{training,aside/$$name}; \
		cp -rs --no-preserve=mode $$source $@/training; \
		printf '%s\n' $@/training/$$name/intact/* | LC_ALL=C sort | sed -n '0~5p' | \
			xargs mv -t $@/aside/$$name; \
	done

$(BUILD)/first.safetensors: | $(BUILD)/split
	$(TRAIN) $(FIRST:%=$|/training/%) $(WHOLE) --arch mobilenet --steps 1500 -o $@
$(BUILD)/second.safetensors: $(BUILD)/first.safetensors
	$(TRAIN) $(BUILD)/split/training/* $(WHOLE) --arch mobilenet --init $< --steps 600 -o $@
$(BUILD)/held-out.safetensors: $(BUILD)/first.safetensors
	python3 choose_threshold.py $< $@ $(FIRST:%=$(BUILD)/split/aside/%)
$(BUILD)/photos.safetensors: $(BUILD)/second.safetensors
	python3 choose_threshold.py $< $@ $(BUILD)/split/aside/*
$(BUILD)/mlp38.safetensors: | $(BUILD)/scenery
	$(TRAIN) $(PHOTOS)/{web,dashcam-japan} $(SCENERY)/landscapes $(WHOLE) \
		--arch mlp38 --patches-per-photo 24 --epochs 20 -o $@

$(BUILD)/cases:
	python3 dashcam_cases.py $(PHOTOS)/press $(PHOTOS)/dashcam-uk $@

# The final model has seen the press photos and English streets: read only its other rows.
$(BUILD)/%.txt: $(BUILD)/%.safetensors $(BUILD)/cases
	for set in $(HELD_OUT:%=$(PHOTOS)/%) $(BUILD)/cases/{degraded,inset} $(SCENERY)/unseen; do \
		echo "== $$set"; roaddmg patches $$set --model $< | roaddmg score --gt $$set; \
	done > $@
	echo "== patches" >> $@
	roaddmg patches $(PHOTOS)/press/damage --model $< | roaddmg score --gt press-patches.csv >> $@
	echo "== nature photos, then video" >> $@
	for set in "$(ROADDMG_DATA)/camera/*[12].jpg" $(ROADDMG_DATA)/camera/highway.mp4; do \
		roaddmg patches $$set --model $< --fps 25 --smooth 0 2>> $@ > /dev/null; \
	done
