# SPDX-License-Identifier: MIT
# "make python-package" leaves an importable package in python/ of the build folder.
PYTHON = python3
# Where the extension looks for the library.
NATIVE_RPATH = $$ORIGIN/../../.libs

native_sources = \
	python/native/appender.c \
	python/native/batch.c \
	python/native/compare.c \
	python/native/context.c \
	python/native/credentials.c \
	python/native/dataset.c \
	python/native/dlpack.c \
	python/native/file.c \
	python/native/framework.c \
	python/native/iterate.c \
	python/native/load.c \
	python/native/loader.c \
	python/native/lookup.c \
	python/native/mix.c \
	python/native/module.c \
	python/native/numpy.c \
	python/native/rows.c \
	python/native/safetensors.c \
	python/native/save.c \
	python/native/small.c \
	python/native/stats.c \
	python/native/streamer.c \
	python/native/tensor.c \
	python/native/view.c \
	python/native/wrap.c \
	python/native/writer.c
native_headers = python/native/batch.h python/native/load.h python/native/native.h
native_extension = python/lazytensor/_native.abi3.so
EXTRA_DIST += $(native_sources) $(native_headers) python/lazytensor tests/python
MOSTLYCLEANFILES = $(native_extension)

$(native_extension): $(native_sources) $(native_headers) liblazytensor.la
	@$(MKDIR_P) python/lazytensor
	$(AM_V_CCLD)$(CC) -shared -fPIC -fvisibility=hidden -I$(srcdir)/include \
		-isystem "$$($(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')" \
		$(CPPFLAGS) $(AM_CFLAGS) $(CFLAGS) -o $@ $(native_sources:%=$(srcdir)/%) \
		-L.libs -llazytensor -Wl,-rpath,'$(NATIVE_RPATH)' $(LDFLAGS)

# The sources are linked, so that an edit needs no rebuild.
.PHONY: python-package
python-package: $(native_extension)
	@test $(srcdir) -ef . || { find python/lazytensor -type l -delete && \
		cp -Rsf $(abs_srcdir)/python/lazytensor python/; }
