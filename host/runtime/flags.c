// A server's command line: its own flags, then one for each of the runtime's options.
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "keyway.h"

enum {
    MAX_FLAGS = 128,
    FIRST_LONG_ONLY = 256, // getopt's value for flag 0, if it has no letter
    EXIT_USAGE = 2,
};

static const struct kw_flag help_flag = {{"help", NULL, "print this help and exit"}, .letter = 'h'};
static const struct kw_flag version_flag = {{"version", NULL, "print the version and exit"},
                                            .letter = 'V'};

static const char *set_daemon(void *context, struct kw_config *config, const char *value) {
    (void)context, (void)value;
    return kw_config_set(config, "daemon", "on");
}

// memcached's letters, which every server has unless it uses one for something else.
static const struct kw_flag service_flags[] = {
    {{.name = "unix-socket"}, .letter = 's'},
    {{.name = "unix-mask"}, .letter = 'a'},
    {{"daemon", NULL, "go into the background once the server listens"}, 'd', NULL, set_daemon},
    {{.name = "pidfile"}, .letter = 'P'},
};

struct parser {
    const struct kw_command *command;
    struct kw_config *config;
    struct kw_flag flags[MAX_FLAGS];
    size_t count;
};

__attribute__((format(printf, 2, 3))) static int refuse(const struct parser *parser,
                                                        const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", parser->command->name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return EXIT_USAGE;
}

// A flag that is already there only gains the description that it lacks.
static bool add_flag(struct parser *parser, struct kw_flag flag) {
    for (struct kw_flag *old = parser->flags; old < parser->flags + parser->count; old++) {
        if (strcmp(old->option.name, flag.option.name) == 0) {
            if (!old->option.help)
                old->option = flag.option;
            return true;
        }
        if (old->letter == flag.letter)
            flag.letter = 0;
    }
    if (parser->count == MAX_FLAGS)
        return false;
    parser->flags[parser->count++] = flag;
    return true;
}

static bool gather_flags(struct parser *parser) {
    bool fit = true;
    for (const struct kw_flag *flag = parser->command->flags; flag && flag->option.name; flag++)
        fit &= add_flag(parser, *flag);
    for (size_t i = 0; i < sizeof service_flags / sizeof *service_flags; i++)
        fit &= add_flag(parser, service_flags[i]);
    fit &= add_flag(parser, help_flag);
    fit &= add_flag(parser, version_flag);
    for (const struct kw_option *option = kw_config_options(); option->name; option++)
        fit &= add_flag(parser, (struct kw_flag){.option = *option});
    return fit;
}

// What getopt returns for a flag.
static int key_of(const struct parser *parser, size_t index) {
    char letter = parser->flags[index].letter;
    return letter ? letter : FIRST_LONG_ONLY + (int)index;
}

static const struct kw_flag *find_flag(const struct parser *parser, int key) {
    for (size_t i = 0; i < parser->count; i++)
        if (key_of(parser, i) == key)
            return &parser->flags[i];
    return NULL;
}

static void print_help(const struct parser *parser) {
    printf("Usage: %s [FLAG]...\n%s\n\n", parser->command->name, parser->command->summary);
    for (const struct kw_flag *flag = parser->flags; flag < parser->flags + parser->count; flag++) {
        const struct kw_option *option = &flag->option;
        char usage[64];
        snprintf(usage, sizeof usage, "--%s %s", option->name,
                 option->argument ? option->argument : "");
        if (flag->letter)
            printf("  -%c, ", flag->letter);
        else
            printf("      ");
        printf("%-21s  %s", usage, option->help ? option->help : "");
        if (flag->initial)
            printf(" (default %s)", flag->initial);
        putchar('\n');
    }
}

static int apply(const struct parser *parser, const struct kw_flag *flag, const char *value) {
    const struct kw_command *command = parser->command;
    if (strcmp(flag->option.name, help_flag.option.name) == 0) {
        print_help(parser);
        return EXIT_SUCCESS;
    }
    if (strcmp(flag->option.name, version_flag.option.name) == 0) {
        printf("%s %s\n", command->name, command->version);
        return EXIT_SUCCESS;
    }
    const char *problem = flag->apply ? flag->apply(command->context, parser->config, value)
                                      : kw_config_set(parser->config, flag->option.name, value);
    return problem ? refuse(parser, "%s", problem) : KW_SERVE;
}

// After getopt refused `word`.
static int refuse_flag(const struct parser *parser, const char *word) {
    const struct kw_flag *flag = find_flag(parser, optopt);
    if (flag)
        return refuse(parser, "--%s %s", flag->option.name,
                      flag->option.argument ? "needs a value" : "takes no value");
    if (optopt)
        return refuse(parser, "unknown flag '-%c'; --help lists the flags", optopt);
    return refuse(parser, "unknown flag '%s'; --help lists the flags", word);
}

static int apply_arguments(const struct parser *parser, int argc, char **argv) {
    struct option names[MAX_FLAGS + 1] = {0};
    char letters[2 * MAX_FLAGS + 1] = {0}, *letter = letters;
    for (size_t i = 0; i < parser->count; i++) {
        const struct kw_flag *flag = &parser->flags[i];
        int has_argument = flag->option.argument ? required_argument : no_argument;
        names[i] = (struct option){flag->option.name, has_argument, NULL, key_of(parser, i)};
        if (flag->letter) {
            *letter++ = flag->letter;
            if (flag->option.argument)
                *letter++ = ':';
        }
    }

    opterr = 0;
    optind = 0; // starts afresh, whatever was parsed before
    for (int key; (key = getopt_long(argc, argv, letters, names, NULL)) != -1;) {
        const struct kw_flag *flag = find_flag(parser, key);
        int status = flag ? apply(parser, flag, optarg) : refuse_flag(parser, argv[optind - 1]);
        if (status != KW_SERVE)
            return status;
    }
    if (optind < argc)
        return refuse(parser, "unexpected argument '%s'; --help lists the flags", argv[optind]);
    return KW_SERVE;
}

int kw_config_parse(struct kw_config *config, const struct kw_command *command, int argc,
                    char **argv) {
    struct parser parser = {.command = command, .config = config};
    if (!gather_flags(&parser))
        return refuse(&parser, "a command may have at most %d flags", MAX_FLAGS);
    int status = KW_SERVE;
    for (size_t i = 0; i < parser.count && status == KW_SERVE; i++)
        if (parser.flags[i].initial)
            status = apply(&parser, &parser.flags[i], parser.flags[i].initial);
    return status == KW_SERVE ? apply_arguments(&parser, argc, argv) : status;
}

int kw_main(const struct kw_app *app, const struct kw_command *command, int argc, char **argv) {
    struct kw_config *config = kw_config_new();
    if (!config) {
        perror(command->name);
        return EXIT_FAILURE;
    }
    int status = kw_config_parse(config, command, argc, argv);
    if (status == KW_SERVE)
        status = kw_run(app, config);
    kw_config_free(config);
    return status;
}
