// SPDX-License-Identifier: MIT
/* The commands and the options, as the parser and --help both know them. */
#include "commands.h"

#include <ctype.h>
#include <stddef.h>

#include "util.h"

const struct command commands[] = {
	{ "ls", cmd_ls, CMD_LS, 1, 0, "PATH", "list the tensors as a tree, from the headers alone",
	  "ls model/ --depth 2\n"
	  "ls model/ --config --depth 1\n"
	  "ls model/ --only 'h.0.*' --flat\n"
	  "ls 'samples/**/*.npz'" },
	{ "show", cmd_show, CMD_SHOW, 1, 2, "PATH [NAME][INDEX]",
	  "print a tensor or a slice, as values or as a heat map",
	  "show model/ 'wte.weight[0, 2:10:2]'\n"
	  "show model/ wpe.weight --heat\n"
	  "show images.npy '[7]' --png seventh.png" },
	{ "stats", cmd_stats, CMD_STATS, 1, 0, "PATH",
	  "print ranges and histograms, and find NaN, Inf and all-zero tensors",
	  "stats model/ --only '*.bias'\n"
	  "stats model/ --check\n"
	  "stats samples/\n"
	  "stats model/ --json | jq '.tensors[] | select(.nan > 0)'" },
	{ "diff", cmd_diff, CMD_DIFF, 2, 0, "A B",
	  "compare the values in two files, of any formats",
	  "diff before.safetensors after.safetensors\n"
	  "diff run.pt model/ --atol 1e-5" },
	{ "hash", cmd_hash, CMD_HASH, 1, 0, "PATH", "print the XXH3-64 of each tensor's values",
	  "hash model/ --as F32" },
	{ "convert", cmd_convert, CMD_CONVERT, 2, 0, "IN OUT",
	  "save as .npy, .npz or .safetensors, with .ltz after that to pack",
	  "convert model/ small/ --as BF16 --shard-size 2GB\n"
	  "convert run.pt model/ --only 'model.*' --strip-prefix model." },
	{ "merge", cmd_merge, CMD_MERGE, 3, ANY_WORDS, "A B... OUT",
	  "save a weighted sum of models, or apply LoRA adapters to a base",
	  "merge step-100/ step-200/ step-300/ average/\n"
	  "merge base/ tuned.pt mix.safetensors --weights 0.25,0.75\n"
	  "merge base/ adapter/ merged/ --shard-size 5GB" },
	{ "pack", cmd_pack, CMD_PACK, 2, 0, "IN OUT",
	  "compress a file to .ltz, or a folder to a new folder", "pack model/ packed/" },
	{ "unpack", cmd_unpack, CMD_UNPACK, 2, 0, "IN OUT",
	  "give back the same bytes, from .ltz or .zst", "unpack a.npy.ltz a.npy" },
	{ "sum", cmd_sum, CMD_SUM, 1, 0, "PATH",
	  "write checksums beside a file, or beside each in a folder", "sum model/" },
	{ "verify", cmd_verify, CMD_VERIFY, 1, 0, "PATH",
	  "check a file or folder against its checksums", "verify /mnt/backup/model/" },
	{ "load", cmd_load, CMD_LOAD, 1, 0, "PATH", "load every tensor, and report the rate",
	  "load model/ --device cuda:0 --as F16" },
	{ "batches", cmd_batches, CMD_BATCHES, 1, 1, "PATTERN [NAME]",
	  "run the batch loader over the files that match, and report the rate",
	  "batches 'train_*.bin' --window 1025 --as I64" },
	{ "cache", cmd_cache, CMD_CACHE, 1, ANY_WORDS, "PATH...",
	  "show what is in the page cache; prefetch, evict or pin it",
	  "cache model/ --tensors\n"
	  "cache train_*.bin --prefetch\n"
	  "cache model/ --only 'wte.*' --pin --hold 3600" },
	{ "doctor", cmd_doctor, CMD_DOCTOR, 0, 1, "[PATH]",
	  "tell why a load is slow here, and what to change",
	  "doctor model/\n"
	  "doctor model/ --device cuda:0" },
	{ 0 },
};

#define AT(field) offsetof(struct args, field)
#define PICKING (CMD_ALL & ~(CMD_SHOW | CMD_PACK | CMD_UNPACK | CMD_SUM | CMD_VERIFY | CMD_BATCHES))
#define SAVING (CMD_CONVERT | CMD_MERGE)
#define CASTING (CMD_SHOW | CMD_HASH | SAVING | CMD_LOAD | CMD_BATCHES)

/* To add an option, give it a field in struct args, a row here and a paragraph in the manual. */
const struct cli_option options[] = {
	{ "json", NULL, NULL, AT(json), CMD_ALL, "print one JSON object" },
	{ "only", "GLOB", parse_pattern, AT(only), PICKING,
	  "take only the tensors that match; may be repeated" },
	{ "exclude", "GLOB", parse_pattern, AT(exclude), PICKING,
	  "leave out those that match; may be repeated" },
	{ "strip-prefix", "TEXT", parse_text, AT(strip_prefix), PICKING | CMD_SHOW,
	  "take TEXT off the names that start with it" },
	{ "decode", NULL, NULL, AT(decode), CMD_LS | CMD_HASH | CMD_CONVERT | CMD_LOAD,
	  "take scaled weights as their real values, as --as does" },
	{ "stored", NULL, NULL, AT(stored), BY_VALUES | CMD_CONVERT,
	  "take their codes and scales, and not their real values" },
	{ "all", NULL, NULL, AT(all), CMD_LS | CMD_SHOW,
	  "fold and leave out nothing, however much there is" },
	{ "depth", "N", parse_count, AT(depth), CMD_LS, "print only so many levels of the tree" },
	{ "flat", NULL, NULL, AT(flat), CMD_LS,
	  "print a row for each tensor, with its whole name" },
	{ "names", NULL, NULL, AT(names), CMD_LS, "print only the names, one to a line" },
	{ "config", NULL, NULL, AT(config), CMD_LS,
	  "list the values of config.json with the metadata" },
	{ "heat", NULL, NULL, AT(heat), CMD_SHOW, "draw a matrix as a heat map" },
	{ "png", "FILE", parse_png_path, AT(png), CMD_SHOW,
	  "draw it in FILE, whose name ends in .png" },
	{ "size", "WxH", parse_sides, AT(size), CMD_SHOW, "draw it no larger than this" },
	{ "check", NULL, NULL, AT(check), CMD_STATS,
	  "exit with 1 if there is a NaN or an infinity" },
	{ "atol", "X", parse_tolerance, AT(atol), CMD_DIFF, "allow |a - b| up to X" },
	{ "rtol", "X", parse_tolerance, AT(rtol), CMD_DIFF, "and further, X times |b|" },
	{ "as", "DTYPE", parse_dtype, AT(as), CASTING,
	  "cast to F32, BF16, F16 or any other real dtype" },
	{ "saturate", NULL, NULL, AT(saturate), CASTING,
	  "hold values that do not fit --as within its range" },
	{ "shard-size", "N", parse_size, AT(shard_size), SAVING,
	  "split into shards of at most N, such as 5GB" },
	{ "deflate", NULL, NULL, AT(deflate), SAVING, "compress the members of an .npz" },
	{ "no-checksums", NULL, NULL, AT(no_checksums), SAVING, "write no .ltsum file" },
	{ "force", NULL, NULL, AT(force), SAVING, "replace a model that may not be meant to go" },
	{ "weights", "W,W...", parse_weights, AT(weights), CMD_MERGE | CMD_BATCHES,
	  "one for each input of a merge, or source of a mixture" },
	{ "copy", "GLOB", parse_pattern, AT(copy), CMD_MERGE,
	  "take those that match from A, unsummed; may be repeated" },
	{ "untie", NULL, NULL, AT(untie), CMD_MERGE,
	  "store tied tensors apart, where a LoRA changes just one" },
	{ "device", "D", parse_device, AT(device_name),
	  CMD_HASH | CMD_LOAD | CMD_BATCHES | CMD_DOCTOR, "load to cpu, cuda:N or pinned" },
	{ "verify", NULL, NULL, AT(verify), CMD_LOAD,
	  "compare what was loaded with a second read" },
	{ "batch", "N", parse_count, AT(batch), CMD_BATCHES, "samples in each batch; default 256" },
	{ "order", "O", parse_order, AT(order), CMD_BATCHES,
	  "sequential, shuffle (the default), blocks or lengths" },
	{ "stack", NULL, NULL, AT(stack), CMD_BATCHES, "each file is one sample, of any sizes" },
	{ "window", "N", parse_count, AT(window), CMD_BATCHES,
	  "a sample is N rows, such as tokens" },
	{ "offsets", "NAME", parse_text, AT(offsets), CMD_BATCHES,
	  "the tensor in each file that says where documents start" },
	{ "end-token", "N", parse_token, AT(end_token), CMD_BATCHES,
	  "in a window, this token ends a document" },
	{ "extra", "E", parse_extras, AT(extras), CMD_BATCHES,
	  "positions, labels, mask or cu_seqlens; may be repeated" },
	{ "whole", NULL, NULL, AT(whole), CMD_BATCHES, "pack whole documents into each window" },
	{ "jitter", NULL, NULL, AT(jitter), CMD_BATCHES, "start the windows where the seed says" },
	{ "row-offset", "N", parse_count, AT(row_offset), CMD_BATCHES,
	  "start each sample N rows later, as targets do" },
	{ "pad-left", NULL, NULL, AT(pad_left), CMD_BATCHES, "pad samples before their rows" },
	{ "crop", "N,N...", parse_crop, AT(crop), CMD_BATCHES,
	  "a sample is a box of a file's last dimensions" },
	{ "crops", "N", parse_count, AT(crops), CMD_BATCHES, "from each file in an epoch" },
	{ "mix", "PATTERN", parse_pattern, AT(mix), CMD_BATCHES,
	  "another source to draw from; may be repeated" },
	{ "steps", "N", parse_count, AT(steps), CMD_BATCHES,
	  "stop after so many batches; default: one epoch" },
	{ "tensors", NULL, NULL, AT(tensors), CMD_CACHE,
	  "draw a bar for each tensor, and not each file" },
	{ "prefetch", NULL, NULL, AT(prefetch), CMD_CACHE, "read it into the page cache" },
	{ "evict", NULL, NULL, AT(evict), CMD_CACHE, "drop it from the page cache" },
	{ "pin", NULL, NULL, AT(pin), CMD_CACHE, "read it in, and keep it there until Ctrl-C" },
	{ "hold", "SECONDS", parse_count, AT(hold), CMD_CACHE, "end --pin after so long" },
	{ "raw", "LAYOUT", parse_raw, AT(raw), CMD_ALL & ~(CMD_UNPACK | CMD_MERGE),
	  "there is no header: U16, or 'U8[-1,28,28]@16' at an offset" },
	{ "no-verify", NULL, NULL, AT(no_verify), CMD_ALL & ~(CMD_SUM | CMD_VERIFY | CMD_CACHE),
	  "ignore checksums, to rescue what can be read" },
	{ "engine", "E", parse_engine, AT(engine), CMD_ALL & ~CMD_LS,
	  "read with auto, uring or threads" },
	{ "keep-cached", NULL, NULL, AT(keep_cached),
	  CMD_ALL & ~(CMD_LS | CMD_BATCHES | CMD_CACHE | CMD_DOCTOR),
	  "leave what is read or written in the page cache" },
	{ "help", NULL, NULL, AT(help), 0, "print this; with a command, its options and examples" },
	{ "version", NULL, NULL, AT(version), 0, "print the version" },
	{ 0 },
};
_Static_assert(ARRAY_SIZE(options) <= OPTIONS_MAX, "raise OPTIONS_MAX");

static void print_options(const struct command *command)
{
	printf("\nOptions:\n");
	for (const struct cli_option *o = options; o->name; o++) {
		int used;

		if (command && !(o->commands & command->bit))
			continue;
		used = printf("  --%s %s", o->name, o->argument ? o->argument : "");
		/* One that is too long for its column has its help on the next line. */
		printf("%s%*s%s\n", used < 18 ? "" : "\n", used < 18 ? 18 - used : 18, "", o->help);
	}
}

static void print_examples(const char *lines)
{
	printf("\nExamples:\n");
	for (int length; *lines; lines += length + !!lines[length]) {
		length = (int)strcspn(lines, "\n");
		printf("  tensor-inspect %.*s\n", length, lines);
	}
}

void print_help(const struct command *command)
{
	if (command) {
		printf("Usage: tensor-inspect %s %s [OPTION]...\n%c%s.\n", command->name,
		       command->words, toupper((unsigned char)*command->help), command->help + 1);
		print_options(command);
		print_examples(command->examples);
		return;
	}
	printf("Usage: tensor-inspect [COMMAND] PATH... [OPTION]...\n"
	       "PATH is an npy, npz, safetensors, GGUF, PyTorch, llm.c, Megatron or Arrow file,\n"
	       "a shard index or a model folder, any of which may be packed (.ltz or .zst).\n"
	       "\nCommands, of which ls is the default:\n");
	for (command = commands; command->name; command++)
		printf("  %-8s %s\n", command->name, command->help);
	print_options(NULL);
	print_examples("model/\n"
		       "stats model/ --only 'h.0.*'\n"
		       "show model/ wpe.weight --heat\n"
		       "diff before.safetensors after.safetensors\n"
		       "doctor model/\n"
		       "convert --help");
	printf("\nExit status: 0 if all is well, 1 if a file is refused, damaged or different,\n"
	       "2 for bad usage.\n");
}
