from Cython.Build import cythonize
from setuptools import Extension, setup

import kred

setup(ext_modules=cythonize([Extension("mixture", ["mixture.pyx"], include_dirs=[kred.get_include()])]))
