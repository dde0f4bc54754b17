// Native frames. Each starts as a module and an offset, and gets its names from a worker later.
#pragma once

#include "record/sources.h"
#include "ring/records.h"

struct pl_natives;

struct pl_natives *pl_natives_create(struct pl_model *model, struct pl_sources *sources);
void pl_natives_destroy(struct pl_natives *natives);

void pl_natives_add_module(struct pl_natives *natives, uint64_t key, const char *path,
                           bool is_interpreter);
bool pl_natives_is_users(const struct pl_natives *natives, uint64_t module_key);
// A new frame; 0 if the module is unknown.
uint32_t pl_natives_add_frame(struct pl_natives *natives, uint64_t module_key, uint32_t offset);

// Takes in finished look-ups and starts those that are due. If `urgent`, the user's own are.
void pl_natives_tick(struct pl_natives *natives, int64_t time_ns, bool urgent);
void pl_natives_finish(struct pl_natives *natives);
