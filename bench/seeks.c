// SPDX-License-Identifier: MIT
/*
 * The ceiling for cold rows, with none of the library's code. `seeks PATH READS DEPTH` makes that
 * many direct reads of a random aligned block, by io_uring.
 */
#include <fcntl.h>
#include <liburing.h>
#include <unistd.h>

#include "bench.h"

int main(int argc, char **argv)
{
	size_t reads, depth, size = 4096, sent = 0, done = 0, places;
	struct io_uring_cqe *cqe;
	struct io_uring ring;
	char *buffers;
	double start;
	int fd;

	if (argc != 4)
		errx(2, "usage: seeks PATH READS DEPTH");
	reads = strtoul(argv[2], NULL, 10);
	depth = strtoul(argv[3], NULL, 10);
	fd = open(argv[1], O_RDONLY | O_DIRECT);
	buffers = aligned_alloc(4096, depth * size);
	if (fd < 0 || !buffers)
		err(1, "%s", argv[1]);
	memset(buffers, 1, depth * size);
	places = (size_t)lseek(fd, 0, SEEK_END) / size;
	if (!places || io_uring_queue_init((unsigned int)depth, &ring, 0))
		errx(1, "the file is too small, or io_uring is unavailable");

	start = now();
	while (done < reads) {
		for (; sent < reads && sent - done < depth; sent++)
			io_uring_prep_read(io_uring_get_sqe(&ring), fd,
					   buffers + sent % depth * size, (unsigned int)size,
					   (size_t)random() % places * size);
		io_uring_submit_and_wait(&ring, 1);
		for (; !io_uring_peek_cqe(&ring, &cqe); done++) {
			if (cqe->res != (int)size)
				errx(1, "a read failed");
			io_uring_cqe_seen(&ring, cqe);
		}
	}
	report(start, reads * size);
	free(buffers);
	return 0;
}
