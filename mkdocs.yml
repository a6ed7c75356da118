site_name: syclprims
site_description: Makes dpnp programs fast, with one decorator, tuned operations and your own OpenCL kernels
strict: true
use_directory_urls: false # so that site/index.html can be read without a server
exclude_docs: hooks/

theme:
  name: material
  font: false # the pages fetch nothing
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: { icon: material/weather-night, name: Dark theme }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: { icon: material/weather-sunny, name: Light theme }
extra_css: [style.css]

nav:
  - Home: index.md
  - installing.md
  - Tutorials:
      - tutorials/first-steps.md
      - tutorials/speed-up.md
      - tutorials/embeddings.md
      - tutorials/k-means.md
      - tutorials/training.md
      - tutorials/graph-attention.md
      - tutorials/first-kernel.md
      - tutorials/porting.md
      - tutorials/why-this-kernel.md
      - tutorials/mpi.md
  - Reference:
      - fuse.md
      - replay.md
      - profiling.md
      - operations.md
      - snippets.md
      - snippet-language.md
      - custom-kernels.md
      - custom-primitives.md
      - tuning.md
      - command-line.md
      - names.md
      - dlpack.md
      - performance.md
      - limits.md
      - api.md
  - Development:
      - architecture.md
      - kernels.md
      - internals.md
      - extending.md
      - verification.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # The anchors that GitHub makes, so that a link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/hooks/signatures.py]
            docstring_section_style: list
            filters: ["!^_", "^__call__$"]
            heading_level: 3
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
