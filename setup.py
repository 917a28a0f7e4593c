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
    python_requires='>=3.14',
    package_dir={'': '.'},
    packages=find_packages(include=['mmda_plugin*']),
    package_data={'mmda_plugin': ['experiments/*.html', 'runtime/*.npz']},
    install_requires=[
        'torch>=2.16',
        'torchvision>=0.29',
        'mmengine>=0.10.7',
        'mmpretrain>=1.2',
        'mmcv-lite>=2.2',
        'open_clip_torch>=4.3',
        'timm>=1.1',
        'setuptools<82',  # MMEngine and mim need its pkg_resources
        'av>=19',
        'captum>=0.9',
        'charset-normalizer>=3.5',
        'filelock>=4.7',
        'h5py>=3.16',
        'huggingface_hub>=2.9',
        'jinja2>=3.1',
        'matplotlib>=3.10',
        'numpy>=2.6',
        'pillow>=13',
        'scikit-learn>=1.10',
        'scipy>=1.18',
        'tqdm>=4.70',
    ],
    extras_require={
        'mim': ['openmim>=0.3.9', 'matplotlib<3.11'],  # MMPretrain's browse_dataset fails with a later one
        'onnx': ['onnx>=1.24', 'onnxruntime>=1.32', 'onnxscript>=0.7'],
        'realsense': ['pyrealsense2>=2.59'],
        'dev': ['mypy>=2.5', 'pytest>=9.2', 'pytest-xdist>=3.9', 'ruff>=0.17', 'tensorboard>=2.22'],
    },
    entry_points={'console_scripts': ['mmda = mmda_plugin.cli:program']},
    cmdclass={'build_py': BuildWithMim},
)
