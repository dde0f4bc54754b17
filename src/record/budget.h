// Holds a recurring piece of work to a share of the time. Urgent work may borrow from the future,
// which leaves the long-run cost the same.
#pragma once

#include <stdbool.h>

#include "base/clock.h"

struct pl_budget {
    int64_t time_per_cost; // 500 allows a five-hundredth of the time.
    int64_t overdraft_ns;  // Of cost.
    int64_t paid_until_ns;
};

static inline bool pl_budget_allows(const struct pl_budget *budget, int64_t now_ns, bool urgent) {
    return budget->paid_until_ns <=
           now_ns + (urgent ? budget->overdraft_ns * budget->time_per_cost : 0);
}

static inline void pl_budget_spend(struct pl_budget *budget, int64_t now_ns, int64_t cost_ns) {
    if (budget->paid_until_ns < now_ns) budget->paid_until_ns = now_ns;
    budget->paid_until_ns += cost_ns * budget->time_per_cost;
}
