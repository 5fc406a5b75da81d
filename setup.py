"""Hands the fields of settings.ini to setuptools."""

from configparser import ConfigParser

from setuptools import setup

settings = ConfigParser(default_section="")
settings.read("settings.ini", encoding="utf-8")
project = settings["DEFAULT"]

setup(
    author=project["author"],
    keywords=project["keywords"].split(),
    install_requires=project["requirements"].split(),
    extras_require={name: packages.split() for name, packages in settings["extras"].items()},
)
