// SPDX-License-Identifier: MIT
/* The commands and the options, as the parser and --help both know them. */
#include <ctype.h>
#include <string.h>

#include "commands.h"

const struct command commands[] = {
	{ "ls", cmd_ls, "joAlFLrn", 1, 0, "PATH",
	  "list the tensors as a tree, from the headers alone",
	  "ls model/ --depth 2\n"
	  "ls model/ --only 'h.0.*' --flat" },
	{ "show", cmd_show, "jaUAHGZrnek", 1, 2, "PATH [NAME][INDEX]",
	  "print a tensor or a slice, as values or as a heat map",
	  "show model/ 'wte.weight[0, 2:10:2]'\n"
	  "show model/ wpe.weight --heat\n"
	  "show images.npy '[7]' --png seventh.png" },
	{ "stats", cmd_stats, "jornek", 1, 0, "PATH",
	  "print ranges and histograms, and find NaN, Inf and all-zero tensors",
	  "stats model/ --only '*.bias'\n"
	  "stats model/ --json | jq '.tensors[] | select(.nan > 0)'" },
	{ "diff", cmd_diff, "jotTrnek", 2, 0, "A B",
	  "compare the values in two files, of any formats",
	  "diff before.safetensors after.safetensors\n"
	  "diff run.pt model/ --atol 1e-5" },
	{ "hash", cmd_hash, "joaUdrnek", 1, 0, "PATH", "print the XXH3-64 of each tensor's values",
	  "hash model/ --as F32" },
	{ "convert", cmd_convert, "joaUSzNfrnek", 2, 0, "IN OUT",
	  "save as .npy, .npz or .safetensors, with .ltz after that to pack",
	  "convert model/ small/ --as BF16 --shard-size 2GB\n"
	  "convert run.pt model.safetensors --only 'model.*'" },
	{ "pack", cmd_pack, "jrnek", 2, 0, "IN OUT",
	  "compress a file to .ltz, or a folder to a new folder", "pack model/ packed/" },
	{ "unpack", cmd_unpack, "jnek", 2, 0, "IN OUT",
	  "give back the same bytes, from .ltz or .zst", "unpack a.npy.ltz a.npy" },
	{ "sum", cmd_sum, "jrek", 1, 0, "PATH",
	  "write checksums beside a file, or beside each in a folder", "sum model/" },
	{ "verify", cmd_verify, "jrek", 1, 0, "PATH",
	  "check a file or folder against its checksums", "verify /mnt/backup/model/" },
	{ "load", cmd_load, "joaUdvrnek", 1, 0, "PATH", "load every tensor, and report the rate",
	  "load model/ --device cuda:0 --as F16" },
	{ "batches", cmd_batches, "jbOwsaUdrne", 1, 1, "PATTERN [NAME]",
	  "run the batch loader over the files that match, and report the rate",
	  "batches 'train_*.bin' --window 1025 --as I64" },
	{ "cache", cmd_cache, "jpEPDcore", 1, ANY_WORDS, "PATH...",
	  "show what is in the page cache; prefetch, evict or pin it",
	  "cache model/ --tensors\n"
	  "cache train_*.bin --prefetch\n"
	  "cache model/ --only 'wte.*' --pin --hold 3600" },
	{ "doctor", cmd_doctor, "jodrne", 0, 1, "[PATH]",
	  "tell why a load is slow here, and what to change",
	  "doctor model/\n"
	  "doctor model/ --device cuda:0" },
	{ 0 },
};

const struct flag flags[] = {
	{ 'j', "json", NULL, "print one JSON object" },
	{ 'o', "only", "GLOB", "take only the tensors that match; may be repeated" },
	{ 'A', "all", NULL, "fold and leave out nothing, however much there is" },
	{ 'l', "depth", "N", "print only so many levels of the tree" },
	{ 'F', "flat", NULL, "print a row for each tensor, with its whole name" },
	{ 'L', "names", NULL, "print only the names, one to a line" },
	{ 'H', "heat", NULL, "draw a matrix as a heat map" },
	{ 'G', "png", "FILE", "draw it in FILE, whose name ends in .png" },
	{ 'Z', "size", "WxH", "draw it no larger than this" },
	{ 't', "atol", "X", "allow |a - b| up to X" },
	{ 'T', "rtol", "X", "and further, X times |b|" },
	{ 'a', "as", "DTYPE", "cast to F32, BF16, F16 or any other real dtype" },
	{ 'U', "saturate", NULL, "hold values that do not fit --as within its range" },
	{ 'S', "shard-size", "N", "split into shards of at most N, such as 5GB" },
	{ 'z', "deflate", NULL, "compress the members of an .npz" },
	{ 'N', "no-checksums", NULL, "write no .ltsum file" },
	{ 'f', "force", NULL, "replace shards that hold mostly other tensor names" },
	{ 'd', "device", "D", "load to cpu, cuda:N or pinned" },
	{ 'v', "verify", NULL, "compare what was loaded with a second read" },
	{ 'b', "batch", "N", "samples in each batch; default 256" },
	{ 'O', "order", "O", "sequential, shuffle (the default) or blocks" },
	{ 'w', "window", "N", "a sample is N rows, such as tokens" },
	{ 's', "steps", "N", "stop after so many batches; default: one epoch" },
	{ 'c', "tensors", NULL, "draw a bar for each tensor, and not each file" },
	{ 'p', "prefetch", NULL, "read it into the page cache" },
	{ 'E', "evict", NULL, "drop it from the page cache" },
	{ 'P', "pin", NULL, "read it in, and keep it there until Ctrl-C" },
	{ 'D', "hold", "SECONDS", "end --pin after so long" },
	{ 'r', "raw", "LAYOUT", "there is no header: U16, or 'U8[-1,28,28]@16' at an offset" },
	{ 'n', "no-verify", NULL, "ignore checksums, to rescue what can be read" },
	{ 'e', "engine", "E", "read with auto, uring or threads" },
	{ 'k', "keep-cached", NULL, "leave what is read or written in the page cache" },
	{ 'h', "help", NULL, "print this; with a command, its options and examples" },
	{ 'V', "version", NULL, "print the version" },
	{ 0 },
};

static void print_flags(const struct command *command)
{
	printf("\nOptions:\n");
	for (const struct flag *f = flags; f->name; f++) {
		int used;

		if (command && !strchr(command->options, f->letter))
			continue;
		used = printf("  --%s %s", f->name, f->value ? f->value : "");
		printf("%*s%s\n", 18 - used, "", f->help);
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
		print_flags(command);
		print_examples(command->examples);
		return;
	}
	printf("Usage: tensor-inspect [COMMAND] PATH... [OPTION]...\n"
	       "PATH is an npy, npz, safetensors, GGUF, PyTorch, llm.c or Megatron file, a shard\n"
	       "index or a model folder, any of which may be packed (.ltz or .zst).\n"
	       "\nCommands, of which ls is the default:\n");
	for (command = commands; command->name; command++)
		printf("  %-8s %s\n", command->name, command->help);
	print_flags(NULL);
	print_examples("model/\n"
		       "stats model/ --only 'h.0.*'\n"
		       "show model/ wpe.weight --heat\n"
		       "diff before.safetensors after.safetensors\n"
		       "doctor model/\n"
		       "convert --help");
	printf("\nExit status: 0 if all is well, 1 if a file is refused, damaged or different,\n"
	       "2 for bad usage.\n");
}
