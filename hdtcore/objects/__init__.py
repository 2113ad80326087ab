"""Any object that a user teaches: the HDT of Zhu, Chen and Yuille, and its segmentation."""
