#include "analyze/call_tree.h"

#include "model/sites.h"

struct node {
    struct pl_call call;
    uint32_t caller, *callees;
};

struct tree {
    const struct pl_model *model;
    struct node *nodes; // Callers come before their callees.
    struct pl_map by_call, by_stack;
    uint32_t *pending; // Frames or stacks that wait for their callers' nodes.
};

static uint32_t callee_of(struct tree *tree, uint32_t caller, uint32_t frame) {
    uint64_t key = pl_mix(pl_frame_identity(&tree->model->frames[frame]), caller);
    uint32_t position = pl_map_get(&tree->by_call, key);
    if (position != PL_ABSENT) return position;
    pl_map_put(&tree->by_call, key, position = (uint32_t)arrlen(tree->nodes));
    struct node node = {{frame, caller ? tree->nodes[caller].call.depth + 1 : 0}, caller};
    arrput(tree->nodes, node);
    arrput(tree->nodes[caller].callees, position);
    return position;
}

// Import machinery is left out as in Python's tracebacks, so that one import leads to the next.
static uint32_t descend(struct tree *tree, uint32_t position, uint32_t frame) {
    size_t waiting = arrlenu(tree->pending);
    for (; frame; frame = tree->model->frames[frame].inlined_into) arrput(tree->pending, frame);
    while (arrlenu(tree->pending) > waiting) {
        frame = arrpop(tree->pending);
        if (!position || !pl_frame_is_import_machinery(tree->model, frame))
            position = callee_of(tree, position, frame);
    }
    return position;
}

static uint32_t node_of(struct tree *tree, uint32_t stack) {
    const struct pl_stack *stacks = tree->model->stacks;
    for (; stack && pl_map_get(&tree->by_stack, stack) == PL_ABSENT; stack = stacks[stack].caller)
        arrput(tree->pending, stack);
    uint32_t position = stack ? pl_map_get(&tree->by_stack, stack) : 0;
    while (arrlen(tree->pending)) {
        stack = arrpop(tree->pending);
        pl_map_put(&tree->by_stack, stack, position = descend(tree, position, stacks[stack].frame));
    }
    return position ? position : callee_of(tree, 0, 0);
}

static void add_weights(struct pl_call *call, const uint64_t *weights) {
    for (size_t i = 0; i < PL_WEIGHTS; i++) call->weights[i] += weights[i];
}

// An stb_ds array, whose first node is the root.
static struct node *make_nodes(const struct pl_model *model,
                               const struct pl_weighted_stack *stacks) {
    struct tree tree = {model};
    PL_EXTEND(tree.nodes, 1);
    PL_EACH (item, stacks) {
        uint32_t position = node_of(&tree, item->stack < arrlenu(model->stacks) ? item->stack : 0);
        add_weights(&tree.nodes[position].call, item->weights);
    }
    for (const struct node *node = &arrlast(tree.nodes); node > tree.nodes; node--)
        add_weights(&tree.nodes[node->caller].call, node->call.weights);
    pl_map_deinit(&tree.by_call);
    pl_map_deinit(&tree.by_stack);
    arrfree(tree.pending);
    return tree.nodes;
}

static int smallest_first(const void *left, const void *right, void *context) {
    const struct node *nodes = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = 0;
    for (size_t i = 0; !order && i < PL_WEIGHTS; i++)
        order = pl_compare(nodes[a].call.weights[i], nodes[b].call.weights[i]);
    return order ? order : pl_compare(b, a);
}

struct pl_call *pl_call_tree_make(const struct pl_model *model,
                                  const struct pl_weighted_stack *stacks) {
    PL_AUTO_ARRAY struct node *nodes = make_nodes(model, stacks);
    struct pl_call *calls = NULL;
    PL_AUTO_ARRAY uint32_t *pending = NULL;
    for (arrput(pending, 0); arrlen(pending);) {
        struct node *node = &nodes[arrpop(pending)];
        if (node != nodes) arrput(calls, node->call);
        size_t count = arrlenu(node->callees);
        if (count) qsort_r(node->callees, count, sizeof *node->callees, smallest_first, nodes);
        PL_EACH (callee, node->callees) {
            nodes[*callee].call.rank = (uint32_t)--count;
            arrput(pending, *callee);
        }
        arrfree(node->callees);
    }
    return calls;
}
