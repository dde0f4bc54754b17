// What a JSON string means.
#pragma once

#include "json/lex.h"

// Replaces the contents of `*text`, an stb_ds array, by the string as UTF-8 and a NUL. What is no
// character, NUL included, becomes U+FFFD; a backslash that begins no escape stays. Returns false
// if the string held raw control characters or bytes that are not UTF-8.
bool pl_json_unescape(struct pl_json_string string, char **text);
