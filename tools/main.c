// SPDX-License-Identifier: MIT
/* tensor-inspect: the command line. */
#include <errno.h>
#include <getopt.h>

#include "commands.h"
#include "term/progress.h"
#include "util.h"

/* For getopt_long(), which keeps lower numbers for short options. This one is the first row's. */
#define FIRST_OPTION 256

/* getopt_long() accepts abbreviations, which would break once another option began the same. */
static bool is_spelled_out(const char *word, const struct cli_option *option)
{
	return strcspn(word, "=") == strlen("--") + strlen(option->name);
}

/*
 * Sets the fields of @args, and given[i] for each row of options[] that is used. Moves the other
 * words to @argv[1] and on, and returns how many they are.
 */
static int parse_options(struct args *args, bool *given, int argc, char **argv)
{
	static struct option specs[OPTIONS_MAX];
	int code, count = 0;

	for (int i = 0; options[i].name; i++)
		specs[i] = (struct option){ options[i].name,
					    options[i].argument ? required_argument : no_argument,
					    NULL, FIRST_OPTION + i };
	/* With "-:", a plain word has the code 1, and a missing argument ':'. */
	for (int at = optind; (code = getopt_long(argc, argv, "-:h", specs, NULL)) != -1;
	     at = optind) {
		int row = code - FIRST_OPTION;

		if (code == 1) {
			argv[++count] = optarg;
		} else if (code == ':') {
			bad_usage("a value must follow ", argv[at]);
		} else if (!strcmp(argv[at], "-h")) {
			args->help = true;
		} else if (row < 0 || !is_spelled_out(argv[at], &options[row])) {
			bad_usage("no such option: ", argv[at]);
		} else {
			void *field = (char *)args + options[row].offset;

			if (options[row].parse)
				options[row].parse(field, optarg);
			else
				*(bool *)field = true;
			given[row] = true;
		}
	}
	memmove(argv + 1 + count, argv + optind, (size_t)(argc - optind + 1) * sizeof(*argv));
	return count + argc - optind;
}

static void check_options(const struct command *command, const struct args *args, const bool *given)
{
	for (size_t i = 0; options[i].name; i++)
		if (given[i] && !(options[i].commands & command->bit))
			bad_usage("this command does not take --", options[i].name);
	if (args->prefetch + args->evict + args->pin > 1)
		bad_usage("choose one of --prefetch, --evict and --pin", "");
	if (args->hold && !args->pin)
		bad_usage("--hold needs --pin", "");
	if (args->size.width && !args->heat)
		bad_usage("--size needs --heat or --png", "");
	if (args->heat && (args->as || args->all))
		bad_usage("a picture does not take --", args->as ? "as" : "all");
	if (args->names + args->json + args->flat + !!args->depth > 1)
		bad_usage("choose one of --depth, --flat, --names and --json", "");
}

static const struct command *find_command(const char *name)
{
	for (const struct command *command = commands; name && command->name; command++)
		if (!strcmp(name, command->name))
			return command;
	return NULL;
}

static const struct command *parse_words(struct args *args, char **words, int count)
{
	const struct command *command = find_command(words[0]);

	if (!count)
		bad_usage("a path is needed", "");
	if (!command) {
		if (count > 1)
			bad_usage("no such command: ", words[0]);
		args->path = words[0];
		return commands;
	}
	if (!command->paths && count > 2)
		bad_usage("at most one path can follow ", command->name);
	if (!command->paths && count == 1)
		return command;
	if (command->paths == 3) {
		if (count < 4)
			bad_usage("two or more inputs and an output must follow ", command->name);
		args->other = words[--count];
	} else if (command->paths == 2) {
		if (count != 3)
			bad_usage("exactly two paths must follow ", command->name);
		args->other = words[--count];
	}
	if (count < 2 || (count > 2 && !command->extra_words))
		bad_usage(command->extra_words ? "a path must follow " :
						 "exactly one path must follow ",
			  command->name);
	if (count > 2 + command->extra_words)
		bad_usage(command->bit == CMD_SHOW ?
				  "an index with spaces needs quotes; there is a word too many: " :
				  "a pattern needs quotes; there is a word too many: ",
			  words[2 + command->extra_words]);
	args->path = words[1];
	args->paths = words + 1;
	args->path_count = (size_t)count - 1;
	args->name = count > 2 ? words[2] : NULL;
	args->index = count > 3 ? words[3] : NULL;
	return command;
}

static int run(int argc, char **argv)
{
	/* Static, so that an early exit leaks nothing. */
	static struct args args = {
		.device_name = "cpu", .batch = 256, .order = LT_ORDER_SHUFFLE, .steps = UINT64_MAX
	};
	const struct command *command;
	bool given[OPTIONS_MAX] = { false };
	int count = parse_options(&args, given, argc, argv);
	struct lt_context_opts opts = { .size = sizeof(opts) };
	struct lt_error err;
	int status;

	if (args.help) {
		print_help(find_command(argv[1]));
		return 0;
	}
	if (args.version) {
		printf("tensor-inspect %s\n", lt_version());
		return 0;
	}
	args.heat = args.heat || args.png;
	command = parse_words(&args, argv + 1, count);
	check_options(command, &args, given);
	args.decode |= !args.stored && (args.as || command->bit & (BY_VALUES | CMD_MERGE));
	/* Before any clock starts: making a CUDA context can take a second. */
	check(lt_device_parse(&args.device, args.device_name, &err), &err);
	check(lt_device_init(args.device, &err), &err);
	opts.engine = args.engine;
	check(lt_context_new(&args.context, &opts, &err), &err);
	status = command->run(&args);
	lt_context_unref(args.context);
	return status;
}

int main(int argc, char **argv)
{
	int status;

	catch_signals();
	status = run(argc, argv);
	if (fflush(stdout) || ferror(stdout)) {
		fprintf(stderr, "tensor-inspect: cannot write the output: %s\n", strerror(errno));
		status = EXIT_REFUSED;
	}
	deliver_signals();
	return status;
}
