// SPDX-License-Identifier: MIT
/* tensor-inspect: the command line. */
#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"

/* Whether each option was given, by its letter. */
static bool given[128];

/* An abbreviation would stop working once another option started the same way. */
static bool is_whole(const char *word, const struct option *option)
{
	return !strcmp(word, "-h") || strcspn(word, "=") == strlen("--") + strlen(option->name);
}

/* Moves the words that are not options to @argv[1] and on, and returns how many they are. */
static int parse_options(struct args *args, int argc, char **argv)
{
	static struct option options[sizeof(given)];
	int option, found = 0, count = 0;
	struct lt_error err;

	for (size_t i = 0; flags[i].name; i++)
		options[i] = (struct option){ flags[i].name,
					      flags[i].value ? required_argument : no_argument,
					      NULL, flags[i].letter };
	for (int at = optind; (option = getopt_long(argc, argv, "-:h", options, &found)) != -1;
	     at = optind) {
		if (option == 1) {
			argv[++count] = optarg;
			continue;
		}
		if (option == ':')
			bad_usage("a value must follow ", argv[at]);
		if (option == '?' || at == optind || !is_whole(argv[at], &options[found]))
			bad_usage("no such option: ", argv[at]);
		switch (option) {
		case 'o':
			args->only = must(reallocarray(args->only, args->only_count + 1,
						       sizeof(*args->only)));
			args->only[args->only_count++] = optarg;
			break;
		case 'a':
			args->as = parse_dtype(optarg);
			break;
		case 'd':
			if (lt_device_parse(&args->device, optarg, &err))
				bad_usage("", err.message);
			args->device_name = optarg;
			break;
		case 'e':
			args->engine = parse_engine(optarg);
			break;
		case 'r':
			parse_raw(&args->raw, optarg);
			break;
		case 'b':
			args->batch = parse_count(optarg);
			break;
		case 'O':
			args->order = parse_order(optarg);
			break;
		case 'w':
			args->window = parse_count(optarg);
			break;
		case 's':
			args->steps = parse_count(optarg);
			break;
		case 'S':
			args->shard_size = parse_size(optarg);
			break;
		case 't':
			args->atol = parse_tolerance(optarg);
			break;
		case 'T':
			args->rtol = parse_tolerance(optarg);
			break;
		case 'l':
			args->depth = parse_count(optarg);
			break;
		case 'D':
			args->hold = parse_count(optarg);
			break;
		case 'G':
			/* So that a slip cannot put a picture in a model's place. */
			if (fnmatch("*.png", optarg, FNM_CASEFOLD))
				bad_usage("the name of a PNG file ends in .png, unlike ", optarg);
			args->png = optarg;
			break;
		case 'Z':
			args->size = parse_sides(optarg);
			break;
		}
		given[option] = true;
	}
	memmove(argv + 1 + count, argv + optind, (size_t)(argc - optind + 1) * sizeof(*argv));
	return count + argc - optind;
}

static void take_switches(struct args *args)
{
	args->json = given['j'];
	args->all = given['A'];
	args->flat = given['F'];
	args->names = given['L'];
	args->heat = given['H'] || given['G'];
	args->keep_cached = given['k'];
	args->verify = given['v'];
	args->saturate = given['U'];
	args->no_verify = given['n'];
	args->no_checksums = given['N'];
	args->force = given['f'];
	args->deflate = given['z'];
	args->tensors = given['c'];
	args->prefetch = given['p'];
	args->evict = given['E'];
	args->pin = given['P'];
}

static void check_options(const struct command *command, const struct args *args)
{
	for (const struct flag *f = flags; f->name; f++)
		if (given[(int)f->letter] && !strchr(command->options, f->letter))
			bad_usage("this command does not take --", f->name);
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
	if (command->paths == 2) {
		if (count != 3)
			bad_usage("exactly two paths must follow ", command->name);
		args->other = words[--count];
	}
	if (count < 2 || (count > 2 && !command->extra_words))
		bad_usage(command->extra_words ? "a path must follow " :
						 "exactly one path must follow ",
			  command->name);
	if (count > 2 + command->extra_words)
		bad_usage(command->run == cmd_show ?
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
	int count = parse_options(&args, argc, argv);
	struct lt_error err;

	if (given['h']) {
		print_help(find_command(argv[1]));
		return 0;
	}
	if (given['V']) {
		printf("tensor-inspect %s\n", lt_version());
		return 0;
	}
	take_switches(&args);
	command = parse_words(&args, argv + 1, count);
	check_options(command, &args);
	/* Before any clock starts: making a CUDA context can take a second. */
	if (lt_device_init(args.device, &err))
		die(&err);
	return command->run(&args);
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
