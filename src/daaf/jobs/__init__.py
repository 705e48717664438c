"""File-to-file jobs: pairs, directories, mosaics, clips and live cameras."""
