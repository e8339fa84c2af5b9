# SPDX-License-Identifier: MIT
EXTRA_DIST += lib/cmake/lazytensor-config.cmake.in lib/cmake/lazytensor-config-version.cmake.in

cmakedir = $(DESTDIR)$(libdir)/cmake/lazytensor
cmake_files = lazytensor-config.cmake lazytensor-config-version.cmake

# They are made as they are installed, since only then are the folders known.
install-data-local:
	$(MKDIR_P) "$(cmakedir)"
	headers=$$(realpath -m --relative-to="$(DESTDIR)$(libdir)" "$(DESTDIR)$(includedir)") && \
	for file in $(cmake_files); do \
		sed -e "s|@includedir_from_libdir[@]|$$headers|" -e 's|@version[@]|$(VERSION)|' \
			-e "s|@modules[@]|$$(echo '$(REQUIRES)' | sed 's/ >= />=/g')|" \
			-e "s|@libs[@]|$$(echo $(LIBS) | tr ' ' ';')|" \
			$(srcdir)/lib/cmake/$$file.in >"$(cmakedir)/$$file" && \
		chmod 644 "$(cmakedir)/$$file" || exit; \
	done

uninstall-local:
	for file in $(cmake_files); do rm -f "$(cmakedir)/$$file" || exit; done
