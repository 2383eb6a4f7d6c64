"""A folder that serves as ROCM_PATH where no ROCm is installed, and the programs in it."""
