// SPDX-License-Identifier: MIT
/* tensor-inspect: the command line. */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "tool.h"

#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))

static const char help[] =
	"Usage: tensor-inspect [COMMAND] PATH [OPTION]...\n"
	"       tensor-inspect show PATH [NAME][INDEX] [OPTION]...\n"
	"PATH is an npy, npz or safetensors file, a shard index or a model folder.\n"
	"\n"
	"Commands:\n"
	"  ls      list the tensors, from the headers alone (the default)\n"
	"  hash    print the XXH3-64 of each tensor's values\n"
	"  load    load every tensor, and report the rate\n"
	"  stats   print each tensor's range, mean, deviation and histogram\n"
	"  show    print the values of a tensor or a slice: 'wte.weight[0, 2:10:2]'\n"
	"\n"
	"Options:\n"
	"  --json          print one JSON object\n"
	"  --only GLOB     all but show: only the tensors that match; may be repeated\n"
	"  --as DTYPE      hash, load: cast floating-point tensors; show: cast any\n"
	"  --device D      hash, load: cpu, cuda:N or pinned\n"
	"  --engine E      all but ls: auto, uring or threads\n"
	"  --keep-cached   all but ls: leave what is read in the page cache\n"
	"  --verify        load: compare what was loaded with a second read\n"
	"  --all           show: print every value, however many\n"
	"  --help, --version\n"
	"\n"
	"Exit status: 0 if all is well, 1 if a file is refused or damaged, 2 for bad usage.\n";

static const struct option options[] = {
	{ "json", no_argument, NULL, 'j' },
	{ "device", required_argument, NULL, 'd' },
	{ "engine", required_argument, NULL, 'e' },
	{ "keep-cached", no_argument, NULL, 'k' },
	{ "verify", no_argument, NULL, 'v' },
	{ "help", no_argument, NULL, 'h' },
	{ "only", required_argument, NULL, 'o' },
	{ "as", required_argument, NULL, 'a' },
	{ "all", no_argument, NULL, 'A' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

static const struct command {
	const char *name;
	int (*run)(const struct args *args);
	const char *options; /* the values of those that it takes */
	int extra_words; /* how many may follow the path */
} commands[] = {
	{ "ls", cmd_ls, "jo", 0 },	    { "hash", cmd_hash, "joadek", 0 },
	{ "load", cmd_load, "joadekv", 0 }, { "stats", cmd_stats, "joek", 0 },
	{ "show", cmd_show, "jaekA", 2 },
};

static _Noreturn void bad_usage(const char *problem, const char *word)
{
	char shown[256];

	lt_str_escape(shown, sizeof(shown), str_of(word));
	fprintf(stderr, "tensor-inspect: %s%s\nTry 'tensor-inspect --help'.\n", problem, shown);
	exit(EXIT_USAGE);
}

static enum lt_engine parse_engine(const char *name)
{
	static const char *const names[] = {
		[LT_ENGINE_AUTO] = "auto",
		[LT_ENGINE_URING] = "uring",
		[LT_ENGINE_THREADS] = "threads",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return (enum lt_engine)i;
	bad_usage("the engine is auto, uring or threads, not ", name);
}

static enum lt_dtype parse_dtype(const char *name)
{
	char problem[512] = "--as takes one of";

	if (is_real(lt_dtype_parse(name)))
		return lt_dtype_parse(name);
	for (enum lt_dtype dtype = LT_BOOL; lt_dtype_name(dtype); dtype++)
		if (is_real(dtype))
			snprintf(problem + strlen(problem), sizeof(problem) - strlen(problem),
				 " %s,", lt_dtype_name(dtype));
	snprintf(problem + strlen(problem), sizeof(problem) - strlen(problem), " not ");
	bad_usage(problem, name);
}

/* Marks each option that is given in @given. */
static void parse_options(struct args *args, bool *given, int argc, char **argv)
{
	struct lt_error err;
	int option, index = 0;

	while ((option = getopt_long(argc, argv, ":h", options, &index)) != -1) {
		switch (option) {
		case 'j':
			args->json = true;
			break;
		case 'o':
			args->only = must(reallocarray(args->only, args->only_count + 1,
						       sizeof(*args->only)));
			args->only[args->only_count++] = optarg;
			break;
		case 'a':
			args->as = parse_dtype(optarg);
			break;
		case 'A':
			args->all = true;
			break;
		case 'd':
			if (lt_device_parse(&args->device, optarg, &err))
				bad_usage("", err.message);
			args->device_name = optarg;
			break;
		case 'e':
			args->engine = parse_engine(optarg);
			break;
		case 'k':
			args->keep_cached = true;
			break;
		case 'v':
			args->verify = true;
			break;
		case 'h':
			fputs(help, stdout);
			exit(0);
		case 'V':
			printf("tensor-inspect %s\n", lt_version());
			exit(0);
		default:
			bad_usage(option == ':' ? "a value must follow " : "no such option: ",
				  argv[optind - 1]);
		}
		given[index] = true;
	}
}

static const struct command *parse_words(struct args *args, char **words, int count)
{
	const struct command *command = commands;

	if (!count)
		bad_usage("a path is needed", "");
	while (command < commands + ARRAY_SIZE(commands) && strcmp(words[0], command->name) != 0)
		command++;
	if (command == commands + ARRAY_SIZE(commands)) {
		if (count > 1)
			bad_usage("no such command: ", words[0]);
		args->path = words[0];
		return commands;
	}
	if (count < 2 || (count > 2 && !command->extra_words))
		bad_usage("exactly one path must follow ", command->name);
	if (count > 2 + command->extra_words)
		bad_usage("an index with spaces needs quotes; there is a word too many: ",
			  words[2 + command->extra_words]);
	args->path = words[1];
	args->name = count > 2 ? words[2] : NULL;
	args->index = count > 3 ? words[3] : NULL;
	return command;
}

int main(int argc, char **argv)
{
	/* Static, so that an early exit leaks nothing. */
	static struct args args = { .device_name = "cpu" };
	bool given[ARRAY_SIZE(options)] = { 0 };
	const struct command *command;
	struct lt_error err;
	int status;

	parse_options(&args, given, argc, argv);
	command = parse_words(&args, argv + optind, argc - optind);
	for (size_t i = 0; options[i].name; i++)
		if (given[i] && !strchr(command->options, options[i].val))
			bad_usage("this command does not take --", options[i].name);
	/* Before any clock starts: making a CUDA context can take a second. */
	if (lt_device_init(args.device, &err))
		die(&err);

	status = command->run(&args);
	if (fflush(stdout) || ferror(stdout)) {
		fprintf(stderr, "tensor-inspect: cannot write the output: %s\n", strerror(errno));
		return EXIT_REFUSED;
	}
	return status;
}
