# Rebuilds the shipped road model (`make model`) and the figures of its card (`make figures`).
# Needs roaddmg[train] and ROADDMG_DATA; docs/model.md describes the data. Interrupted work resumes.

ROADDMG_DATA ?= $(error set ROADDMG_DATA to the folder of real data)
BUILD ?= build
STEPS ?= 6000
FOLD_STEPS ?= 3000

SHELL := bash
.SHELLFLAGS := -o pipefail -ec
.SECONDARY:
.SECONDEXPANSION:
.PHONY: model figures thresholds

QUAKES = $(ROADDMG_DATA)/earthquakes
INTACT = $(ROADDMG_DATA)/intact-roads
TILES = $(BUILD)/tiles
SHIPPED = ../../roaddmg/models/weights/roads.safetensors
LICENCE = Non-commercial use only: trained on imagery with non-commercial or unstated terms

# Each place's share of the crops, for these sets in turn. Places without roads are not painted.
KINDS = after lookalikes before alarms painted woods
antakya = 20 3 4 2 3
adiyaman = 24 8 4 4 3 1
turkoglu = 4 1 1 0.5 1
gaziantep = 1.5 1 1 0.5 0.5
la-guaira = 8 1.5 1.5 0.5
palu = 3 0.2 0.7 0.2
ELSEWHERE = us-urban-50cm massachusetts-100cm us-urban-30cm
ELSEWHERE_WEIGHTS = 4 1.5 1.5
pairs.us-urban-50cm = $(INTACT)/us-urban-50cm $(INTACT)/deepglobe-50cm
pairs.massachusetts-100cm = $(INTACT)/massachusetts-100cm --resolution 1
pairs.us-urban-30cm = $(INTACT)/us-urban-30cm --resolution 0.3

places.all = antakya adiyaman turkoglu gaziantep la-guaira palu
places.without-adiyaman = antakya turkoglu la-guaira
places.without-antakya = adiyaman gaziantep la-guaira palu
FOLDS = $(BUILD)/without-adiyaman.safetensors $(BUILD)/without-antakya.safetensors

model: $(BUILD)/all.safetensors
	cp $< $(SHIPPED)

figures: $(FOLDS)
	python figures.py $(BUILD)
	python adapting.py $(BUILD)

# Prints thresholds.txt anew, with the logistic and `likely` fitted.
thresholds: $(FOLDS)
	python calibrate.py $(BUILD)

# Tiles

known = $(addprefix --roads ,$(wildcard $(QUAKES)/$*/roads.shp)) \
	$(addprefix --hidden ,$(wildcard labels/$*/woods.geojson))
# No model leaves La Guaira out, so its validation area is never trained on.
unlabelled = labels/$*/unsure.geojson $(if $(filter la-guaira,$*),labels/$*/validation.geojson)
after = roaddmg tile $(QUAKES)/$*/after-*.tif $(known) --damage labels/$*/debris.geojson --fringe 1 \
	--area labels/$*/viewed.geojson $(addprefix --ignore ,$(unlabelled))
before = roaddmg tile $(QUAKES)/$*/before-*.tif $(known) --intact
into = --split train -o $(@D) > /dev/null
# $(call paint,SOURCES AND MASK OPTIONS,TEXTURES)
paint = roaddmg mask $1 --variants 1 --axes 15 60 -o $(@D).masks \
	| roaddmg inpaint $(addprefix --textures ,$2) -o $(@D).painted | roaddmg tile $(into)
BORROWED = $(ROADDMG_DATA)/textures $(TILES)/la-guaira-after

$(TILES)/%-after/samples.geojson:
	$(after) $(into)
$(TILES)/%-lookalikes/samples.geojson:
	$(after) --near labels/$*/lookalikes.geojson --size 288 $(into)
$(TILES)/%-before/samples.geojson:
	$(before) $(into)
$(TILES)/%-alarms/samples.geojson:
	$(before) --near labels/$*/alarms.geojson --size 288 $(into)
$(TILES)/%-woods/samples.geojson:
	roaddmg tile $(QUAKES)/$*/*.tif $(known) --intact --area labels/$*/woods.geojson \
		--near labels/$*/woods.geojson --size 384 $(into)
$(TILES)/%-painted/samples.geojson: $(addsuffix /samples.geojson,$(TILES)/%-after $(TILES)/%-before $(TILES)/la-guaira-after)
	$(call paint,$(TILES)/$*-after $(TILES)/$*-before --ellipses 2 5,$(BORROWED) $(TILES)/$*-after)
$(TILES)/us-urban-50cm/samples.geojson $(TILES)/massachusetts-100cm/samples.geojson: $(TILES)/la-guaira-after/samples.geojson
	$(call paint,$(pairs.$(notdir $(@D))),$(BORROWED))
$(TILES)/us-urban-30cm/samples.geojson:
	$(call paint,$(pairs.us-urban-30cm) --ellipses 1 2)
$(TILES)/%-plain/samples.geojson:
	$(call paint,$(pairs.$*) --undamaged 1)

# Models

kinds = $(wordlist 1,$(words $($1)),$(KINDS))
sets = $(foreach place,$(places.$1),$(addprefix $(place)-,$(call kinds,$(place)))) $(ELSEWHERE)
weights = $(foreach place,$(places.$1),$($(place))) $(ELSEWHERE_WEIGHTS)
distilled = $(filter %-after antakya-before turkoglu-before,$(call sets,$1))
steps = $(if $(filter all,$1),$(STEPS),$(FOLD_STEPS))
streams = $(foreach set,$1,$(TILES)/$(set)/samples.geojson)
# Words such as 20/antakya-after, so that a set is dropped with its weight.
mix = $(join $(addsuffix /,$(call weights,$1)),$(call sets,$1))
unpainted = $(filter-out %-painted,$(patsubst %cm,%cm-plain,$(call mix,$1)))
# $(call train,MIX)
train = cd $(TILES) && roaddmg train $(notdir $1) --weights $$(echo $(subst /,,$(dir $1)) | tr ' ' ,) -o ../$(@F)

$(BUILD)/%.trained.safetensors: $$(call streams,$$(call sets,$$*))
	$(call train,$(call mix,$*)) --arch compact --steps $(call steps,$*) \
		$(addprefix --distil ,$(call distilled,$*))

# Painted debris also teaches that a mottled road is buried, so a short run without it is averaged in.
$(BUILD)/%.unpainted.safetensors: $(BUILD)/%.trained.safetensors $(call streams,$(ELSEWHERE:=-plain))
	$(call train,$(call unpainted,$*)) --init ../$(<F) --preset default --rate 4e-4 \
		--steps $$(($(call steps,$*) / 6))

$(BUILD)/%.averaged.safetensors: $(BUILD)/%.trained.safetensors $(BUILD)/%.unpainted.safetensors
	python average.py $^ $@

$(BUILD)/%.safetensors: $(BUILD)/%.averaged.safetensors thresholds.txt
	roaddmg export $< $(foreach set,$(filter %-after,$(call sets,$*)),--int8 $(TILES)/$(set)) \
		$(addprefix --threshold ,$(shell cat thresholds.txt)) --licence '$(LICENCE)' -o $@
