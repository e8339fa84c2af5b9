// SPDX-License-Identifier: MIT
/* tensor-inspect: the command line. */
#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tool.h"

static const char help[] =
	"Usage: tensor-inspect [COMMAND] PATH [OPTION]...\n"
	"       tensor-inspect show PATH [NAME][INDEX] [OPTION]...\n"
	"       tensor-inspect batches PATTERN [NAME] [OPTION]...\n"
	"       tensor-inspect convert|pack|unpack IN OUT [OPTION]...\n"
	"       tensor-inspect diff A B [OPTION]...\n"
	"PATH is an npy, npz, safetensors, GGUF, PyTorch, llm.c or Megatron file, a shard\n"
	"index or a model folder, any of which may be packed (.ltz or .zst).\n"
	"\n"
	"Commands:\n"
	"  ls      list the tensors, from the headers alone (the default)\n"
	"  hash    print the XXH3-64 of each tensor's values\n"
	"  load    load every tensor, and report the rate\n"
	"  stats   print each tensor's range, mean, deviation and histogram\n"
	"  show    print the values of a tensor or a slice: 'wte.weight[0, 2:10:2]'\n"
	"  batches run the batch loader over the files that match, and report the rate\n"
	"  convert save as OUT: .npy, .npz or .safetensors, with .ltz after that to pack\n"
	"  diff    compare the values in two files, of any formats\n"
	"  sum     write checksums beside a file, or beside each in a folder\n"
	"  verify  check a file or folder against its checksums\n"
	"  pack    compress a file to .ltz, or a folder to a new folder\n"
	"  unpack  give back the same bytes, from .ltz or .zst\n"
	"\n"
	"Options:\n"
	"  --json          print one JSON object\n"
	"  --only GLOB     only the tensors that match; may be repeated\n"
	"  --as DTYPE      hash, load, convert: cast floats and quants; show, batches: any\n"
	"  --device D      hash, load, batches: cpu, cuda:N or pinned\n"
	"  --engine E      all but ls: auto, uring or threads\n"
	"  --keep-cached   leave what is read or written in the page cache\n"
	"  --verify        load: compare what was loaded with a second read\n"
	"  --no-verify     ignore checksums, to rescue what can be read\n"
	"  --shard-size N  convert: split into shards of at most N, such as 5GB\n"
	"  --deflate       convert: compress the members of an .npz\n"
	"  --no-checksums  convert: write no .ltsum file\n"
	"  --force         convert: let one file replace the shards that have its name\n"
	"  --atol X        diff: allow |a - b| up to X,\n"
	"  --rtol X        diff: plus X times |b|\n"
	"  --all           show: print every value, however many\n"
	"  --raw LAYOUT    the file has no header: U16, or 'U8[-1,28,28]@16' at an offset\n"
	"  --batch N       batches: samples in each; default 256\n"
	"  --order O       batches: sequential, shuffle (the default) or blocks\n"
	"  --window N      batches: a sample is N rows, such as tokens\n"
	"  --steps N       batches: stop after so many; default: one epoch\n"
	"  --help, --version\n"
	"\n"
	"Exit status: 0 if all is well, 1 if a file is refused, damaged or different,\n"
	"2 for bad usage.\n";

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
	{ "raw", required_argument, NULL, 'r' },
	{ "batch", required_argument, NULL, 'b' },
	{ "order", required_argument, NULL, 'O' },
	{ "window", required_argument, NULL, 'w' },
	{ "steps", required_argument, NULL, 's' },
	{ "no-verify", no_argument, NULL, 'n' },
	{ "no-checksums", no_argument, NULL, 'N' },
	{ "shard-size", required_argument, NULL, 'S' },
	{ "deflate", no_argument, NULL, 'z' },
	{ "atol", required_argument, NULL, 't' },
	{ "rtol", required_argument, NULL, 'T' },
	{ "force", no_argument, NULL, 'f' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

static const struct command {
	const char *name;
	int (*run)(const struct args *args);
	const char *options; /* the values of those that it takes */
	int paths, extra_words; /* how many of those may follow */
} commands[] = {
	{ "ls", cmd_ls, "jrno", 1, 0 },
	{ "hash", cmd_hash, "jrnoadek", 1, 0 },
	{ "load", cmd_load, "jrnoadekv", 1, 0 },
	{ "stats", cmd_stats, "jrnoek", 1, 0 },
	{ "show", cmd_show, "jrnaekA", 1, 2 },
	{ "batches", cmd_batches, "jrnadebOws", 1, 1 },
	{ "convert", cmd_convert, "jrnoaekNSzf", 2, 0 },
	{ "diff", cmd_diff, "jrnoektT", 2, 0 },
	{ "sum", cmd_sum, "jrek", 1, 0 },
	{ "verify", cmd_verify, "jrek", 1, 0 },
	{ "pack", cmd_pack, "jrnek", 2, 0 },
	{ "unpack", cmd_unpack, "jnek", 2, 0 },
};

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
		case 'n':
			args->no_verify = true;
			break;
		case 'N':
			args->no_checksums = true;
			break;
		case 'S':
			args->shard_size = parse_size(optarg);
			break;
		case 'f':
			args->force = true;
			break;
		case 'z':
			args->deflate = true;
			break;
		case 't':
			args->atol = parse_tolerance(optarg);
			break;
		case 'T':
			args->rtol = parse_tolerance(optarg);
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
	if (command->paths == 2) {
		if (count != 3)
			bad_usage("exactly two paths must follow ", command->name);
		args->other = words[--count];
	}
	if (count < 2 || (count > 2 && !command->extra_words))
		bad_usage("exactly one path must follow ", command->name);
	if (count > 2 + command->extra_words)
		bad_usage(command->run == cmd_show ?
				  "an index with spaces needs quotes; there is a word too many: " :
				  "a pattern needs quotes; there is a word too many: ",
			  words[2 + command->extra_words]);
	args->path = words[1];
	args->name = count > 2 ? words[2] : NULL;
	args->index = count > 3 ? words[3] : NULL;
	return command;
}

int main(int argc, char **argv)
{
	/* Static, so that an early exit leaks nothing. */
	static struct args args = {
		.device_name = "cpu", .batch = 256, .order = LT_ORDER_SHUFFLE, .steps = UINT64_MAX
	};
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

	/* A limit on the size of files is then an error, which a save cleans up after. */
	signal(SIGXFSZ, SIG_IGN);
	status = command->run(&args);
	if (fflush(stdout) || ferror(stdout)) {
		fprintf(stderr, "tensor-inspect: cannot write the output: %s\n", strerror(errno));
		return EXIT_REFUSED;
	}
	return status;
}
