// The files of workloads/, which embed.py turns into C.
#pragma once

struct kw_built_in {
    const char *name, *text;
};

// Ends with a null name.
extern const struct kw_built_in kw_built_ins[];
