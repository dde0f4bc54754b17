#include "cli/ruins.h"

#include "base/decimal.h"
#include "base/text.h"
#include "read/read.h"

struct search {
    const char **ruins;
    const struct pl_sibling *siblings;
    int64_t world_size;
    struct pl_map taken;
    int64_t *found;
};

static bool is_free(const struct search *search, int64_t rank) {
    return rank >= 0 && rank < (search->world_size ? search->world_size : PL_MOST_RANKS) &&
           pl_map_get(&search->taken, (uint64_t)rank) == PL_ABSENT;
}

static void take(struct search *search, int64_t rank) {
    pl_map_put(&search->taken, (uint64_t)rank, 0);
    arrput(search->found, rank);
}

// "7.peak" beside "5.peak" of rank 5: the names differ in one number, which is the sibling's rank.
static int64_t rank_by_likeness(const char *path, const struct pl_sibling *sibling) {
    size_t start = 0;
    while (path[start] && path[start] == sibling->path[start]) start++;
    while (start && pl_is_digit(path[start - 1])) start--;
    if (!pl_is_digit(path[start]) || !pl_is_digit(sibling->path[start])) return PL_NONE;
    char *rest, *its_rest;
    int64_t rank = strtoll(path + start, &rest, 10),
            its_rank = strtoll(sibling->path + start, &its_rest, 10);
    return arrlen(sibling->ranks) == 1 && its_rank == *sibling->ranks && !strcmp(rest, its_rest)
               ? rank
               : PL_NONE;
}

static void place_numbered(struct search *search, const char **ruin) {
    int64_t rank = pl_path_rank(*ruin);
    PL_EACH (sibling, search->siblings) {
        if (rank == PL_NONE) rank = rank_by_likeness(*ruin, sibling);
    }
    if (!is_free(search, rank)) return;
    take(search, rank);
    *ruin = NULL;
}

// A log beside the captures is no rank's. Without `host`, any name with the siblings' ending is.
static bool is_candidate(const struct search *search, const char *ruin, const char *host) {
    const char *ending = strrchr(pl_path_name(search->siblings->path), '.');
    PL_AUTO_FREE char *mark = pl_format("-%s-", host ? host : "");
    return ruin && ending && pl_text_ends(ruin, ending) && pl_path_rank(ruin) == PL_NONE &&
           (!host || strstr(pl_path_name(ruin), mark));
}

// If there are enough ruins for all the free ranks in a range, which has which does not matter.
static void place_by_count(struct search *search, struct pl_number_range range, const char *host) {
    size_t room = 0, ranks_each = 1;
    PL_EACH (sibling, search->siblings) ranks_each = pl_max(ranks_each, arrlenu(sibling->ranks));
    PL_EACH (ruin, search->ruins) room += is_candidate(search, *ruin, host) * ranks_each;
    PL_AUTO_ARRAY int64_t *absent = NULL;
    for (int64_t rank = range.first; rank <= range.last && arrlenu(absent) <= room; rank++)
        if (is_free(search, rank)) arrput(absent, rank);
    if (arrlenu(absent) > room) return;
    PL_EACH (rank, absent) take(search, *rank);
    size_t used = 0;
    PL_EACH (ruin, search->ruins) {
        if (used >= arrlenu(absent) || !is_candidate(search, *ruin, host)) continue;
        used += ranks_each;
        *ruin = NULL;
    }
}

// A capture's usual name has its host, and launchers give each host an equal block of ranks.
static void place_by_host(struct search *search) {
    PL_AUTO_MAP struct pl_map index = {0};
    PL_AUTO_ARRAY struct block {
        const char *host;
        struct pl_number_range ranks;
    } *blocks = NULL;
    int64_t size = 0;
    PL_EACH (sibling, search->siblings) {
        uint64_t key = pl_string_hash(sibling->host);
        uint32_t row = pl_map_get(&index, key);
        if (row >= arrlenu(blocks)) {
            pl_map_put(&index, key, row = (uint32_t)arrlen(blocks));
            arrput(blocks, ((struct block){sibling->host, {PL_NONE}}));
        }
        struct pl_number_range *ranks = &blocks[row].ranks;
        *ranks = pl_range_hull(*ranks,
                               (struct pl_number_range){*sibling->ranks, arrlast(sibling->ranks)});
        size = pl_higher(size, ranks->last - ranks->first + 1);
    }
    PL_EACH (block, blocks) {
        int64_t first = block->ranks.first - block->ranks.first % pl_higher(size, 1);
        if (arrlen(blocks) > 1 && block->ranks.last < first + size)
            place_by_count(search, (struct pl_number_range){first, first + size - 1}, block->host);
    }
}

int64_t *pl_ruins_place(const char **ruins, const struct pl_sibling *siblings, int64_t world_size) {
    if (!ruins || !siblings || !siblings->ranks) return NULL;
    struct search search = {ruins, siblings, world_size};
    PL_EACH (sibling, siblings)
        PL_EACH (rank, sibling->ranks) pl_map_put(&search.taken, (uint64_t)*rank, 0);
    PL_EACH (ruin, ruins) {
        if (*ruin) place_numbered(&search, ruin);
    }
    if (world_size) {
        place_by_host(&search);
        place_by_count(&search, (struct pl_number_range){0, world_size - 1}, NULL);
    }
    pl_map_deinit(&search.taken);
    return search.found;
}
