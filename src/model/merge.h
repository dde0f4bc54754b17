// Joins the models of files that are consecutive parts of one run.
#pragma once

#include "model/model.h"

// `part` is an imported trace. Times are added up, and each device is explained by the part in
// which it was fullest.
void pl_model_append(struct pl_model *model, const struct pl_model *part);
// The inputs alone, for parts whose contents are joined in another way.
void pl_model_append_inputs(struct pl_model *model, const struct pl_model *part);
