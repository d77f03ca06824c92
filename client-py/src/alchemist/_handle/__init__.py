"""`Array`, whose methods are spread over these modules.

Nearly everything takes or gives an `Array`, and its methods offer nearly everything. So this
package, and no other, imports what is built on it, inside the methods that need it.
"""
