#include "record/sources.h"

#include <errno.h>

#include "base/text.h"
#include "model/source.h"
#include "record/origin.h"
#include "ring/records.h"

#define ALL_SOURCES_BYTES (16 * PL_MIB)

enum { MOST_NOTICES = 3 };

void pl_sources_notice(struct pl_sources *sources, struct pl_model *model, const char *path,
                       const char *trouble) {
    PL_AUTO_FREE char *notice = pl_format("%s %s", path, trouble);
    if (sources->notice_count++ < MOST_NOTICES) pl_model_notice(model, notice);
}

static bool admit(struct pl_sources *sources, struct pl_model *model, uint32_t file,
                  struct pl_source_user user) {
    const char *name = pl_text(model, file);
    const struct pl_selection *selection = &sources->selection;
    if (!*name || *name == '<')
        return pl_selection_admits(
            selection, name, !strcmp(name, "<stdin>") || pl_text_starts(name, PL_CELL_PREFIX));
    if (!pl_selection_admits(selection, name, !pl_origin_is_installed(name))) return false;
    // A relative name that leads nowhere was recorded where a package was built.
    PL_AUTO_FREE char *relative = pl_format("/proc/%d/cwd/%s", user.pid, name);
    PL_AUTO_FREE char *path = realpath(*name == '/' ? name : relative, NULL);
    if (!path) path = realpath(name, NULL);
    bool was_here = path || errno == EIO || errno == ESTALE || errno == ENOMEM ||
                    (user.is_interpreter && *name == '/');
    if (!pl_selection_admits(selection, name, path ? !pl_origin_is_installed(path) : *name == '/'))
        return false;
    if (path && user.started_unix_ns && pl_source_changed_since(path, user.started_unix_ns)) {
        pl_sources_notice(sources, model, name,
                          "changed while the job ran, so its text is left out");
        return true;
    }
    uint64_t room_bytes =
        pl_min(PL_LARGEST_SOURCE_BYTES, pl_excess(ALL_SOURCES_BYTES, sources->stored_bytes));
    size_t bytes = path ? pl_source_store(model, file, path, room_bytes) : 0;
    sources->stored_bytes += bytes;
    if (!bytes && was_here)
        pl_sources_notice(sources, model, name, "could not be stored, so its text is left out");
    return true;
}

uint32_t pl_sources_admit(struct pl_sources *sources, struct pl_model *model, uint32_t file,
                          struct pl_source_user user) {
    uint32_t flag = pl_map_get(&sources->is_user_by_text, file);
    if (flag != PL_ABSENT) return flag;
    flag = admit(sources, model, file, user) ? PL_FRAME_USER : 0;
    pl_map_put(&sources->is_user_by_text, file, flag);
    return flag;
}
