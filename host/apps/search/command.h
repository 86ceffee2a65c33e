// Parses a request's line.
#pragma once

#include "name.h"
#include "query.h"

enum { CLASS_SHORT, CLASS_LONG, CLASS_UPDATE }; // as search.kw declares them
enum { MAX_QUERY_BYTES = 4096, DEFAULT_HITS = 10 };

// HTTP ends a connection, so that a web page cannot have a browser send commands.
enum verb { FIND, ANY, ALL, PUT, DELETE, STATS, HELP, QUIT, HTTP, BLANK, UNKNOWN };

// Takes the first word off a line that has lost its ending.
enum verb command_verb(struct span *line);

// Each of these parses what follows the verb, and returns null or what is wrong with it.
const char *command_query(enum verb verb, struct span arguments, struct query *query);
const char *command_update(enum verb verb, struct span arguments, struct name *name,
                           struct span *text);
