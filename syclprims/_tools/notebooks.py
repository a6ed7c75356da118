"""The `%%fuse` magic of IPython and Jupyter."""

import ast
from typing import Any


def add_magics(shell: Any) -> None:
    from IPython.core.error import UsageError
    from IPython.core.magic import needs_local_scope, no_var_expand, output_can_be_silenced

    def fuse(line: str, cell: str, local_ns: dict[str, Any]) -> Any:
        """Runs the cell's dpnp calls as a few generated kernels."""
        from syclprims._dpnp.top_level import fusing  # it imports dpnp

        if line.partition("#")[0].strip():
            raise UsageError(f"%%fuse takes no arguments, and was given {line.strip()!r}")
        # The first line is the magic's own, so that the others keep their numbers.
        blank = len(cell) - len(cell.lstrip("\n"))
        source = "\n" * (1 + blank) + shell.transform_cell(cell[blank:])
        number = len(shell.history_manager.input_hist_raw) - 1
        file = shell.compile.cache(source, number, raw_code=source)
        tree = shell.transform_ast(shell.compile.ast_parse(source, file))
        is_shown = tree.body and isinstance(tree.body[-1], ast.Expr)
        last = ast.Expression(tree.body.pop().value) if is_shown else "None"
        statements, value = shell.compile(tree, file, "exec"), shell.compile(last, file, "eval")
        with fusing(keeps_results=True):
            exec(statements, shell.user_global_ns, local_ns)
            return eval(value, shell.user_global_ns, local_ns)

    for decorate in (needs_local_scope, no_var_expand, output_can_be_silenced):
        decorate(fuse)
    shell.register_magic_function(fuse, "cell")
