#include "record/origin.h"

#include <unistd.h>

#include "base/memory.h"
#include "base/origin.h"

// Scripts and libraries that an installer put into a virtual, conda or pyenv environment.
static bool is_in_environment(const char *path) {
    static const char *const folders[] = {"/bin/", "/lib/", "/include/"};
    static const char *const markers[] = {"pyvenv.cfg", "conda-meta", "bin/python3-config"};
    for (size_t i = 0; i < PL_COUNT(folders); i++) {
        for (const char *at = path; (at = strstr(at, folders[i])); at++) {
            for (size_t j = 0; j < PL_COUNT(markers); j++) {
                PL_AUTO_FREE char *marker =
                    pl_format("%.*s/%s", (int)(at - path), path, markers[j]);
                if (!access(marker, F_OK)) return true;
            }
        }
    }
    return false;
}

bool pl_origin_is_installed(const char *path) {
    return pl_path_is_installed(path) || is_in_environment(path);
}
