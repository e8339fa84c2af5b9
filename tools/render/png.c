// SPDX-License-Identifier: MIT
/* A picture as a PNG file with a palette. */
#include <endian.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <unistd.h>

#include "render/picture.h"
#include "term/progress.h"
#include "util.h"

struct header {
	uint32_t width, height;
	uint8_t bit_depth, colour_type, compression, filter, interlace;
} __attribute__((packed));

enum { WITH_PALETTE = 3 };

/* One pixel among a million would not be seen, so NaN and Inf are at least this wide and high. */
#define MARKER_PIXELS 7

static void put_chunk(FILE *file, const char *type, const void *data, size_t size)
{
	uint32_t length = htobe32((uint32_t)size);
	uint32_t crc =
		htobe32(crc32_gzip_refl(crc32_gzip_refl(0, (const void *)type, 4), data, size));

	fwrite(&length, sizeof(length), 1, file);
	fwrite(type, 4, 1, file);
	fwrite(data, size, 1, file);
	fwrite(&crc, sizeof(crc), 1, file);
}

/* Marks the cells of one @shade; or, for 0, paints them all. */
static void paint(uint8_t *pixels, const struct picture *p, struct size zoom, int shade)
{
	size_t width = p->width * zoom.width, height = p->height * zoom.height;
	size_t margin =
		shade && zoom.width < MARKER_PIXELS ? (MARKER_PIXELS + 1 - zoom.width) / 2 : 0;

	for (size_t i = 0; i < p->height * p->width; i++) {
		size_t left = i % p->width * zoom.width, right = left + zoom.width + margin;
		size_t top = i / p->width * zoom.height, bottom = top + zoom.height + margin;
		uint8_t own = picture_shade(p, i / p->width, i % p->width);

		if (shade && own != shade)
			continue;
		left = left > margin ? left - margin : 0;
		right = right < width ? right : width;
		for (size_t y = top > margin ? top - margin : 0; y < bottom && y < height; y++)
			memset(pixels + y * (1 + width) + 1 + left, own, right - left);
	}
}

static void put_pixels(FILE *file, const struct picture *p, struct size zoom)
{
	/* Each line starts with the number of its filter, which is 0 for none. */
	size_t size = (1 + p->width * zoom.width) * p->height * zoom.height;
	/* With this much room deflating cannot fail, as it can store what it cannot shrink. */
	size_t room = size + size / 1000 + 1000;
	uint8_t *pixels = new_array(size, 1), *packed = new_array(room, 1);
	struct isal_zstream *z = new_array(1, sizeof(*z));

	paint(pixels, p, zoom, 0);
	if (p->inf.count)
		paint(pixels, p, zoom, SHADE_INF);
	if (p->nan.count)
		paint(pixels, p, zoom, SHADE_NAN);
	isal_deflate_stateless_init(z);
	z->level = 1;
	z->gzip_flag = IGZIP_ZLIB;
	z->end_of_stream = 1;
	z->next_in = pixels;
	z->avail_in = (uint32_t)size;
	z->next_out = packed;
	z->avail_out = (uint32_t)room;
	if (isal_deflate_stateless(z) != COMP_OK)
		die_out_of_memory();
	put_chunk(file, "IDAT", packed, z->total_out);
	free(z);
	free(packed);
	free(pixels);
}

static void put_picture(FILE *file, const struct picture *p, struct size zoom)
{
	struct header header = { .width = htobe32((uint32_t)(p->width * zoom.width)),
				 .height = htobe32((uint32_t)(p->height * zoom.height)),
				 .bit_depth = 8,
				 .colour_type = WITH_PALETTE };
	struct rgb palette[SHADES];

	for (int shade = 0; shade < SHADES; shade++)
		palette[shade] = picture_colour(p, shade);
	fputs("\x89PNG\r\n\x1a\n", file);
	put_chunk(file, "IHDR", &header, sizeof(header));
	put_chunk(file, "PLTE", palette, sizeof(palette));
	put_pixels(file, p, zoom);
	put_chunk(file, "IEND", "", 0);
}

/* Writes to @temporary, which becomes @path once it is complete. Returns 0 or an errno value. */
static int write_and_rename(const struct picture *p, struct size zoom, const char *path,
			    const char *temporary)
{
	FILE *file = fopen(temporary, "wxe");
	int code;

	if (!file)
		return errno;
	put_picture(file, p, zoom);
	code = fflush(file) || ferror(file) || fsync(fileno(file)) ? errno : 0;
	if (fclose(file) && !code)
		code = errno;
	if (!code && interrupted())
		code = ECANCELED;
	if (!code && rename(temporary, path))
		code = errno;
	if (code)
		unlink(temporary);
	return code;
}

void write_png(const struct picture *p, struct size zoom, const char *path)
{
	const char *slash = strrchr(path, '/');
	char *temporary = format("%.*s.tensor-inspect-%d.png", slash ? (int)(slash + 1 - path) : 0,
				 path, getpid());
	int code;

	defer_signals();
	code = write_and_rename(p, zoom, path, temporary);
	free(temporary);
	if (code)
		die_at(path, NULL, "not written: %s", strerror(code));
}
