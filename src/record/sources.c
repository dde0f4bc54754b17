#include "record/sources.h"

#include <sys/stat.h>

#include "base/file.h"
#include "record/origin.h"

#define LARGEST_SOURCE_BYTES (4 * PL_MIB)
#define ALL_SOURCES_BYTES (16 * PL_MIB)

static void store(struct pl_sources *sources, struct pl_model *model, uint32_t file,
                  const char *path) {
    // Reading a pipe, as for `python <(...)`, would take the job's input away from it.
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size) return;
    size_t length;
    PL_AUTO_FREE char *text = pl_file_read(
        path, pl_min(LARGEST_SOURCE_BYTES, ALL_SOURCES_BYTES - sources->stored_bytes), &length);
    if (!text) return;
    sources->stored_bytes += length;
    struct pl_source source = {file, pl_model_text(model, text)};
    (void)PL_MODEL_ADD(model, PL_SOURCES, sources, source);
}

static bool admit(struct pl_sources *sources, struct pl_model *model, uint32_t file, int pid) {
    const char *name = pl_text(model, file);
    if (!*name || *name == '<') return !strcmp(name, "<stdin>");
    if (pl_origin_is_installed(name)) return false;
    // A relative name that leads nowhere was recorded where a package was built.
    PL_AUTO_FREE char *relative = pl_format("/proc/%d/cwd/%s", pid, name);
    PL_AUTO_FREE char *path = realpath(*name == '/' ? name : relative, NULL);
    if (!path) path = realpath(name, NULL);
    if (!path) return *name == '/';
    if (pl_origin_is_installed(path)) return false;
    store(sources, model, file, path);
    return true;
}

uint32_t pl_sources_admit(struct pl_sources *sources, struct pl_model *model, uint32_t file,
                          int pid) {
    uint32_t flag = pl_map_get(&sources->is_user_by_text, file);
    if (flag != PL_ABSENT) return flag;
    flag = admit(sources, model, file, pid) ? PL_FRAME_USER : 0;
    pl_map_put(&sources->is_user_by_text, file, flag);
    return flag;
}
