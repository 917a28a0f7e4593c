"""Packaging. ``mim`` looks for tools and configs in ``mmda_plugin/.mim``, so the build copies them there."""

import re
import shutil
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent


class BuildWithMim(build_py):
    def run(self) -> None:
        super().run()
        # mim searches site-packages even for an editable install, whose configs stay in the checkout.
        library = self.get_finalized_command('install').install_lib if self.editable_mode else self.build_lib
        target = Path(library, 'mmda_plugin', '.mim')
        shutil.rmtree(target, ignore_errors=True)
        for folder in ['tools'] if self.editable_mode else ['tools', 'configs']:
            shutil.copytree(ROOT / folder, target / folder, ignore=shutil.ignore_patterns('__pycache__'))
        shutil.copy(ROOT / 'model-index.yml', target)


setup(
    name='mmda_plugin',
    version=re.search(r"__version__ = '(.+)'", (ROOT / 'mmda_plugin/__init__.py').read_text())[1],
    description='Multimodal face anti-spoofing for unseen cameras: MMDA as a plugin for MMEngine and MMPretrain',
    long_description=(ROOT / 'README.md').read_text(encoding='utf-8'),
    long_description_content_type='text/markdown',
    license='Apache-2.0',
    python_requires='>=3.11',
    package_dir={'': '.'},
    packages=find_packages(include=['mmda_plugin*']),
    package_data={'mmda_plugin': ['experiments/*.html', 'runtime/*.npz']},
    install_requires=[
        'torch>=2.9',
        'torchvision',
        'mmengine>=0.10.7',
        'mmpretrain>=1.2',
        'mmcv-lite>=2.0',
        'open_clip_torch>=3.0',
        'timm',
        'setuptools<82',  # MMEngine and mim need its pkg_resources
        'av>=14',
        'captum>=0.9',
        'charset-normalizer',
        'filelock',
        'h5py',
        'huggingface_hub',
        'jinja2',
        'matplotlib',
        'numpy',
        'pillow>=11',
        'scikit-learn',
        'scipy>=1.11',
        'tqdm',
    ],
    extras_require={
        'mim': ['openmim', 'matplotlib<3.11'],  # MMPretrain's browse_dataset fails with a later one
        'onnx': ['onnx', 'onnxruntime', 'onnxscript'],
        'realsense': ['pyrealsense2'],
        'dev': ['mypy', 'pytest', 'pytest-xdist', 'ruff', 'tensorboard'],
    },
    entry_points={'console_scripts': ['mmda = mmda_plugin.cli:program']},
    cmdclass={'build_py': BuildWithMim},
)
