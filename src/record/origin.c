#include "record/origin.h"

#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

// Not all of /usr: containers often keep the application in /usr/src.
static const char *const system_folders[] = {"/bin/",
                                             "/sbin/",
                                             "/lib/",
                                             "/lib64/",
                                             "/nix/store/",
                                             "/usr/bin/",
                                             "/usr/sbin/",
                                             "/usr/lib/",
                                             "/usr/lib64/",
                                             "/usr/libexec/",
                                             "/usr/share/",
                                             "/usr/include/",
                                             "/usr/local/bin/",
                                             "/usr/local/lib/",
                                             "/usr/local/lib64/",
                                             "/usr/local/include/",
                                             "/usr/local/cuda",
                                             "/rustc/"};
static const char *const package_folders[] = {
    "/site-packages/", "/dist-packages/",   "/lib/python3",  "/lib64/python3",
    "/include/c++/",   "/.cargo/registry/", "/node_modules/"};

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
    for (size_t i = 0; i < PL_COUNT(system_folders); i++)
        if (pl_text_starts(path, system_folders[i])) return true;
    for (size_t i = 0; i < PL_COUNT(package_folders); i++)
        if (strstr(path, package_folders[i])) return true;
    return is_in_environment(path);
}
