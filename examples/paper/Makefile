# Tables 1 to 6 of Qu et al. (2026). docs/methods.md explains them.
#
#   make PAIRS=deepglobe/train CEMS=EMSR648_AOI10_GRA_MONIT02_r1_RTP01_v1_vector.zip
#   make SCALE=small               # three lite networks on a CPU, from $ROADDMG_DATA
#
# Any variable below can be set on the command line. After changing one, use a new OUT.
# With -j, models train side by side; RUN='srun --gpus 1' gives each step its own GPU.

SHELL := bash
.SHELLFLAGS := -o pipefail -ec
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: tables models

HERE := $(dir $(lastword $(MAKEFILE_LIST)))
SCALE ?= full
OUT ?= build/$(SCALE)
RUN ?=
ROADDMG ?= roaddmg
PYTHON ?= python3

ifeq ($(SCALE),full)
  PAIRS ?= $(error set PAIRS to a folder of DeepGlobe's N_sat.jpg and N_mask.png)
  CEMS ?= $(error set CEMS to the grading product of EMSR648, AOI 10 (Islahiye), as downloaded)
  ROADS ?= $(CEMS)
  QUADKEYS := 031133012123 031133012132 031133012301 031133012310
  IMAGES ?= $(QUADKEYS:%=$(OUT)/islahiye/%.tif)
  MASK ?= --variants 1
  INPAINT ?= --engine diffusion
  TILE ?= --size 512
  TRAIN ?=
  MODELS ?= unet unet++ swin-unet d-linknet segformer u2net-rgb u2net wtconv msra dysample vrd-u2net
else ifeq ($(SCALE),small)
  DATA = $(or $(ROADDMG_DATA),$(error set ROADDMG_DATA to the folder of real data))
  PAIRS ?= $(DATA)/intact-roads/us-urban-50cm
  CEMS ?= $(DATA)/earthquakes/antakya/cems.shp
  ROADS ?= $(DATA)/earthquakes/antakya/roads.shp
  IMAGES ?= $(DATA)/earthquakes/antakya/after-1.tif
  MASK ?= --variants 1 --ellipses 3 5
  INPAINT ?= --engine paste --textures $(DATA)/textures
  TILE ?= --size 50 --resolution 1
  TRAIN ?= --steps 450 --batch-size 6 --crop 48 --rate 0.002
  MODELS ?= u2net vrd-u2net u2net-rgb
  SIZE ?= -lite
else
  $(error SCALE is full or small)
endif

# Maxar Open Data, 13 February 2023: the first pass over Islahiye without cloud.
MAXAR ?= https://maxar-opendata.s3.amazonaws.com/events/Kahramanmaras-turkey-earthquake-23/ard/37

# Tables 3 to 5 switch the modules on one after another. Any other model is its --arch.
arch.u2net-rgb = u2net$(SIZE) --no-prior
arch.u2net = u2net$(SIZE)
arch.wtconv = $(arch.u2net) --set wtconv=true
arch.msra = $(arch.wtconv) --set msra=true
arch.dysample = $(arch.msra) --set dysample=true
arch.vrd-u2net = vrd-u2net$(SIZE)

tables: $(OUT)/tables.md
	@cat $<

models: $(MODELS:%=$(OUT)/%.safetensors)

$(OUT)/tables.md: $(MODELS:%=$(OUT)/%.pixels.json) $(MODELS:%=$(OUT)/%.city.json) $(HERE)tables.py
	$(PYTHON) $(HERE)tables.py $(OUT) $(MODELS) > $@

$(OUT)/masks/samples.geojson:
	@: $(CEMS)
	$(ROADDMG) mask $(PAIRS) --spill 0 $(MASK) -o $(@D) > /dev/null

$(OUT)/painted/samples.geojson: $(OUT)/masks/samples.geojson
	$(RUN) $(ROADDMG) inpaint $< $(INPAINT) -o $(@D) > /dev/null

# VERDICTS may name what `roaddmg review $(OUT)/painted` saved.
$(OUT)/tiles/samples.geojson: $(OUT)/painted/samples.geojson $(VERDICTS)
	$(ROADDMG) tile $< $(TILE) $(VERDICTS:%=--verdicts %) -o $(@D) > /dev/null

$(OUT)/%.safetensors: $(OUT)/tiles/samples.geojson
	$(RUN) $(ROADDMG) train $< --preset paper --arch $(or $(arch.$*),$*) $(TRAIN) -o $@

$(OUT)/%.pixels.json: $(OUT)/%.safetensors
	$(RUN) $(ROADDMG) score $(OUT)/tiles --model $< --json > $@.part
	mv $@.part $@

$(OUT)/%.city.geojson: $(OUT)/%.safetensors $(IMAGES)
	$(RUN) $(ROADDMG) predict $(IMAGES) --roads $(ROADS) --model $< --shift 0,0 \
	  | $(ROADDMG) clean -o $@; echo $$SECONDS > $(@:.geojson=.seconds)

$(OUT)/%.city.json: $(OUT)/%.city.geojson
	$(ROADDMG) score $< --gt $(CEMS) --possibly intact --json > $@.part
	mv $@.part $@

$(OUT)/islahiye/%.tif:
	curl --fail --location --create-dirs --continue-at - --output $@.part \
	  $(MAXAR)/$*/2023-02-13/1040010083278E00-visual.tif
	mv $@.part $@
