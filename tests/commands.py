"""The commands that work on a finished run, called in this process."""

from contextlib import chdir

from readvec.cli import extract, search
from readvec.cli.main import _parser


def command(project, *arguments, **config):
    settings = [f"{key}={value}" for key, value in (project.config | config).items()]
    with chdir(project.folder):
        module = {"extract": extract, "search": search}[arguments[0]]
        module.main(_parser().parse_args([*map(str, arguments), "--config", *settings]))
