#include "base/origin.h"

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

// The standard library and the packages that turn up in the stacks of machine-learning jobs.
static const char known_modules[] =
    " _collections_abc _weakrefset abc argparse ast asyncio base64 bisect codecs collections "
    "concurrent contextlib contextvars copy copyreg csv ctypes dataclasses datetime dis "
    "encodings enum fnmatch functools genericpath gzip hashlib heapq http importlib inspect "
    "json linecache logging multiprocessing operator os pathlib pickle posixpath queue random "
    "re runpy selectors shutil signal socket socketserver ssl string subprocess tempfile "
    "threading tokenize traceback typing typing_extensions unittest urllib uuid warnings "
    "weakref zipfile IPython PIL _pytest accelerate aiter apex bitsandbytes deepspeed "
    "diffusers einops flash_attn flashinfer huggingface_hub ipykernel jax lightning "
    "lightning_fabric megatron numpy pandas peft pluggy psutil pytorch_lightning ray "
    "safetensors scipy sglang sklearn sympy timm tokenizers torch torchaudio torchrec "
    "torchvision tornado tqdm traitlets transformer_engine transformers triton trl vllm "
    "xformers zmq ";

bool pl_path_is_installed(const char *path) {
    for (size_t i = 0; i < PL_COUNT(system_folders); i++)
        if (pl_text_starts(path, system_folders[i])) return true;
    for (size_t i = 0; i < PL_COUNT(package_folders); i++)
        if (strstr(path, package_folders[i])) return true;
    return false;
}

bool pl_foreign_path_is_installed(const char *path) {
    if (*path == '<') return !pl_text_starts(path, "<ipython") && strcmp(path, "<stdin>") != 0;
    PL_AUTO_FREE char *slashed = pl_format("%s", path);
    for (char *at = slashed; (at = strchr(at, '\\'));) *at = '/';
    int length = (int)strcspn(slashed, "/.");
    PL_AUTO_FREE char *module = pl_format(" %.*s ", length, slashed);
    return pl_path_is_installed(slashed) || strstr(path, "\\Lib\\") ||
           strstr(known_modules, module);
}
